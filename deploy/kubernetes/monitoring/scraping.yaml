apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: cladecast}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cladecast}
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [serve, refine]}]
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: cladecast-$1

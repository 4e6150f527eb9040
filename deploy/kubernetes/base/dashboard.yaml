apiVersion: apps/v1
kind: Deployment
metadata: {name: cladecast-dashboard}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/component: dashboard}}
  template:
    metadata: {labels: {app.kubernetes.io/component: dashboard}}
    spec:
      containers:
        - name: cladecast
          image: cladecast
          args: [dashboard, --listen, 0.0.0.0, --token-file, /secrets/page/token]
          ports: [{name: http, containerPort: 8080}]
          # The page stays up during an outage, to say so.
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 2Gi}}
          volumeMounts: [{name: page, mountPath: /secrets/page, readOnly: true}]
      volumes:
        - {name: page, secret: {secretName: cladecast-page}}
---
apiVersion: v1
kind: Service
metadata: {name: cladecast-dashboard}
spec:
  selector: {app.kubernetes.io/component: dashboard}
  ports: [{name: http, port: 8080, targetPort: http}]

apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      containers:
        - name: cladecast
          env:
            - {name: CLADECAST_METRICS_HOST, value: 0.0.0.0}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          volumeMounts:
            - {name: index, mountPath: /index, readOnly: true}
      volumes:
        - {name: index, persistentVolumeClaim: {claimName: cladecast-index, readOnly: true}}

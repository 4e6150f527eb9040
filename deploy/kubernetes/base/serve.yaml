# It has no `replicas`, so that applying it again does not undo the autoscaler's choice.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cladecast-serve}
spec:
  selector: {matchLabels: {app.kubernetes.io/component: serve}}
  template:
    metadata: {labels: {app.kubernetes.io/component: serve}}
    spec:
      containers:
        - name: cladecast
          image: cladecast
          args: [serve, --index, /index/index]
          ports: [{name: http, containerPort: 9464}]
          resources: {requests: {cpu: 500m, memory: 768Mi}, limits: {memory: 1536Mi}}

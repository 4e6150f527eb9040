# One replica: a second would take over from the first. For more shards, copy it with another --shard.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cladecast-refine}
spec:
  replicas: 1
  serviceName: cladecast-refine
  # Otherwise a pod that is not ready, as during an outage, could not be replaced.
  podManagementPolicy: Parallel
  selector: {matchLabels: {app.kubernetes.io/component: refine}}
  template:
    metadata: {labels: {app.kubernetes.io/component: refine}}
    spec:
      securityContext: {fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: cladecast
          image: cladecast
          args: [refine, --index, /index/index, --store, /store/$(CLADECAST_PREFIX)]
          ports: [{name: http, containerPort: 9465}]
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 4Gi}}
          volumeMounts: [{name: store, mountPath: /store}]
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}

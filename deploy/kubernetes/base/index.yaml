# Put the index in it as the file `index`, and the watchlist if there is one. Every pod mounts it read-only.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cladecast-index}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 10Gi}}

# Use it through an overlay, such as ../example.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [index.yaml, serve.yaml, refine.yaml, dashboard.yaml]
labels:
  - {pairs: {app.kubernetes.io/name: cladecast}, includeSelectors: true}
patches:
  - {path: every-pod.yaml, target: {kind: Deployment|StatefulSet}}
  - {path: consumers.yaml, target: {kind: Deployment|StatefulSet, name: cladecast-(serve|refine)}}
configMapGenerator:
  - name: cladecast
    literals: [CLADECAST_PREFIX=cladecast]

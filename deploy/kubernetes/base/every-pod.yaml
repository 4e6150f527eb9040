apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set CLADECAST_PORT and the like, which are our options.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cladecast
          envFrom:
            - configMapRef: {name: cladecast}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # /healthz does not depend on the broker, so an outage restarts nothing.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: kafka, mountPath: /secrets/kafka, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: kafka, secret: {secretName: cladecast-kafka, optional: true}}

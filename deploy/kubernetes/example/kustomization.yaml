# Copy this folder beside itself and fill it in. docs/operations.md says how to make the two secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cladecast
resources: [../base]
components: [../monitoring]
images:
  - {name: cladecast, newName: example/cladecast, newTag: 0.1.0}
configMapGenerator:
  - name: cladecast
    behavior: merge
    literals:
      - CLADECAST_BOOTSTRAP=kafka.example.org:9094
      - CLADECAST_SECURITY_PROTOCOL=SASL_SSL
      - CLADECAST_TLS_CA=/secrets/kafka/ca.pem
      - CLADECAST_SASL_USERNAME=cladecast
      - CLADECAST_SASL_PASSWORD_FILE=/secrets/kafka/password
      - CLADECAST_WATCHLIST=/index/watchlist.txt

# Scraping needs the Prometheus operator, and scaling needs KEDA.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scraping.yaml, scaling.yaml]

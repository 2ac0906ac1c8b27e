# kubectl apply -k deploy/kubernetes, once the two secrets of docs/farm.md exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kilnd.yaml
  - redis.yaml
# The generated name changes with the file, so a new setting rolls the pods.
configMapGenerator:
  - name: kilnd
    files:
      - kilnd.conf
# Add a newName for the registry that holds your build of deploy/Dockerfile.
images:
  - name: kiln
    newTag: 0.1.0

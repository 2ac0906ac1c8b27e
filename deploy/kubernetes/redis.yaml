# The shared cache. Losing it costs recompiles and nothing else, so it has one replica and no disk.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiln-redis
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kiln-redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kiln-redis}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.2
          # The password goes through standard input, to stay off the command line.
          command:
            - sh
            - -c
            - |
              exec redis-server - <<CONF
              port 0
              tls-port 6379
              tls-cert-file /tls/tls.crt
              tls-key-file /tls/tls.key
              tls-auth-clients no
              requirepass `cat /secrets/redis-password`
              maxmemory 4gb
              maxmemory-policy allkeys-lru
              save ""
              CONF
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 500m, memory: 5Gi}
            limits: {memory: 5Gi}
          readinessProbe:
            tcpSocket: {port: redis}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: kiln-redis-tls, defaultMode: 288} # 0440
        # The password alone: whoever has the cache's key can sign entries.
        - name: secrets
          secret:
            secretName: kiln-secrets
            defaultMode: 288 # 0440
            items:
              - {key: redis-password, path: redis-password}
---
apiVersion: v1
kind: Service
metadata:
  name: kiln-redis
spec:
  selector: {app.kubernetes.io/name: kiln-redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kiln-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kiln-redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kilnd}
      ports:
        - port: 6379

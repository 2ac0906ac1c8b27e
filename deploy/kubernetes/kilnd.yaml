apiVersion: apps/v1
kind: Deployment
metadata:
  name: kilnd
spec:
  # No replicas: the autoscaler owns that number.
  selector:
    matchLabels: {app.kubernetes.io/name: kilnd}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kilnd}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7421"
    spec:
      automountServiceAccountToken: false
      # The sleep before the stop, the drain, and the last replies.
      terminationGracePeriodSeconds: 660
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kilnd}
      containers:
        - name: kilnd
          image: kiln
          args: [--config, /etc/kiln/config/kilnd.conf]
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: metrics, containerPort: 7421}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {cpu: "4", memory: 16Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # An idle daemon exits at once. This lets the Service stop sending to it first.
            preStop:
              exec:
                command: [sleep, "10"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /etc/kiln/config, readOnly: true}
            - {name: tls, mountPath: /etc/kiln/tls, readOnly: true}
            - {name: secrets, mountPath: /etc/kiln/secrets, readOnly: true}
            - {name: cache, mountPath: /var/cache/kiln}
      volumes:
        - name: config
          configMap: {name: kilnd}
        - name: tls
          secret: {secretName: kiln-tls, defaultMode: 288} # 0440
        - name: secrets
          secret: {secretName: kiln-secrets, defaultMode: 288}
        - name: cache
          emptyDir: {sizeLimit: 12Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: kiln
spec:
  selector: {app.kubernetes.io/name: kilnd}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: kilnd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: kilnd}
  minReplicas: 2
  maxReplicas: 16
  # A busy worker uses one whole core, so CPU use is the share of workers that are busy.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
  behavior:
    # Builds come in bursts, and a pod takes its disk cache with it.
    scaleDown: {stabilizationWindowSeconds: 900}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kilnd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kilnd}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kilnd
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kilnd}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 7420
    # The probes share this port, and it has no authentication. Name Prometheus's namespace here.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 7421

# Set the image and the broker's address, and create the password:
#   kubectl create secret generic mixable --from-file=password=FILE
apiVersion: v1
kind: ConfigMap
metadata:
  name: mixable
data:
  mixable.toml: |
    name = "demand"
    transport = "kafka://kafka.example.org:9093"

    [topics]
    partitions = 12

    [security]
    tls = true
    sasl = "SCRAM-SHA-512"
    username = "mixable"
    password_file = "/etc/mixable-secrets/password"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mixable
spec:
  # One core each, and no more of them than partitions. All state is in Kafka.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: mixable}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mixable}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than runtime.shutdown_timeout.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      # Their variables could be taken for settings, such as MIXABLE_HTTP_PORT.
      enableServiceLinks: false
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
            matchLabels: {app.kubernetes.io/name: mixable}
      containers:
        - name: mixable
          image: registry.example.org/mixable:0.1.0
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # It watches the process alone: a restart would not mend the broker.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/mixable, readOnly: true}
            - {name: secrets, mountPath: /etc/mixable-secrets, readOnly: true}
            - {name: cache, mountPath: /var/cache/mixable}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: mixable}}
        - {name: secrets, secret: {secretName: mixable}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
# For finding the pods to scrape, those that are not ready included.
apiVersion: v1
kind: Service
metadata:
  name: mixable
  labels: {app.kubernetes.io/name: mixable}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: mixable}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mixable
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: mixable}

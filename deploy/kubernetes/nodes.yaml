# Nodes with every role. To scale a role by itself, copy the Deployment and set
# TRACEBATON_CLUSTER_ROLES in each, with a Service for those that ingest and one for those that query.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tracebaton
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: tracebaton }
  template:
    metadata:
      labels: { app.kubernetes.io/name: tracebaton }
    spec:
      # Otherwise the Service's address arrives as TRACEBATON_* variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: tracebaton }
      containers:
        - name: tracebaton
          image: tracebaton
          env:
            - { name: TRACEBATON_CONFIG, value: /config/config.toml }
          envFrom:
            - secretRef: { name: tracebaton-storage }
          ports:
            - { name: grpc, containerPort: 4317 }
            - { name: http, containerPort: 4318 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: tracebaton }
        - name: keys
          secret: { secretName: tracebaton-keys, defaultMode: 288 } # 0440
        # It holds nothing but a copy of the catalog while a backup runs.
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: tracebaton
spec:
  selector: { app.kubernetes.io/name: tracebaton }
  ports:
    - { name: grpc, port: 4317, targetPort: grpc }
    - { name: http, port: 4318, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tracebaton
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: tracebaton }

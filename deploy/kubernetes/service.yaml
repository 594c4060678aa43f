apiVersion: apps/v1
kind: Deployment
metadata:
  name: sagerec
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: sagerec}
  template:
    metadata:
      labels: {app: sagerec}
    spec:
      enableServiceLinks: false # they would add variables named SAGEREC_*
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: sagerec}
      containers:
        - name: service
          image: sagerec-service
          args: [serve]
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: sagerec}
            - secretRef: {name: sagerec-storage}
            - secretRef: {name: sagerec-keys}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          lifecycle:
            preStop: # requests keep coming until every node has heard of the shutdown
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # holds the copy of the live version
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: sagerec
spec:
  selector: {app: sagerec}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sagerec
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: sagerec}

# Only a cache, so it saves nothing and evicts when full.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sagerec-redis
spec:
  selector:
    matchLabels: {app: sagerec-redis}
  template:
    metadata:
      labels: {app: sagerec-redis}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: redis:8-alpine
          args: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
          ports:
            - containerPort: 6379
          readinessProbe:
            exec: {command: [redis-cli, ping]}
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 384Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: sagerec-redis
spec:
  selector: {app: sagerec-redis}
  ports:
    - port: 6379
---
# It has no password, so only the replicas may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sagerec-redis
spec:
  podSelector:
    matchLabels: {app: sagerec-redis}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: sagerec}

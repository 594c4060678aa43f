# Holds the events and live edits, which exist nowhere else. Back it up, or use a managed database instead.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sagerec-postgres
spec:
  serviceName: sagerec-postgres
  selector:
    matchLabels: {app: sagerec-postgres}
  template:
    metadata:
      labels: {app: sagerec-postgres}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: postgres
          image: postgres:17-alpine
          env:
            - {name: POSTGRES_USER, value: sagerec}
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          envFrom:
            - secretRef: {name: sagerec-postgres}
          ports:
            - containerPort: 5432
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, sagerec]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi} # grows with the events
---
apiVersion: v1
kind: Service
metadata:
  name: sagerec-postgres
spec:
  clusterIP: None
  selector: {app: sagerec-postgres}
  ports:
    - port: 5432

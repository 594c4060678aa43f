# Replicas that share versions through S3, events and edits through PostgreSQL, and answers through Redis.
# Push the images, set the names below, and provide a volume claim `exports` that holds your tables. Then:
#
#   kubectl create secret generic sagerec-postgres --from-literal=POSTGRES_PASSWORD="$password"
#   kubectl create secret generic sagerec-storage \
#     --from-literal=SAGEREC_DATABASE_URL="postgresql://sagerec:$password@sagerec-postgres/sagerec" \
#     --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
#   kubectl create secret generic sagerec-keys \
#     --from-literal=SAGEREC_API_KEY=... --from-literal=SAGEREC_EVENTS_KEY=... \
#     --from-literal=SAGEREC_ADMIN_KEY=...
#   kubectl apply --kustomize deploy/kubernetes
#   kubectl create job --from=cronjob/sagerec-train first-training
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
  - service.yaml
  - redis.yaml
  - postgres.yaml
images:
  - name: sagerec-service
    newName: registry.example.com/sagerec-service
    newTag: 0.1.0
  - name: sagerec-trainer
    newName: registry.example.com/sagerec-trainer
    newTag: 0.1.0
configMapGenerator:
  - name: sagerec
    literals:
      - SAGEREC_STORE=s3://your-bucket/sagerec
      - SAGEREC_REDIS_URL=redis://sagerec-redis:6379
      - AWS_DEFAULT_REGION=us-east-1

apiVersion: batch/v1
kind: CronJob
metadata:
  name: sagerec-train
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 21600
      podFailurePolicy:
        rules:
          # Bad usage, a rejected version and a busy store don't get better with another try.
          - action: FailJob
            onExitCodes: {containerName: train, operator: In, values: [2, 3, 4]}
      template:
        metadata:
          labels: {app: sagerec-train}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: train
              # For a GPU, build the target trainer-gpu and add `nvidia.com/gpu: 1` to the limits.
              image: sagerec-trainer
              args: [train, /data, --skip-unchanged]
              env:
                - name: OMP_NUM_THREADS # or torch starts a thread for each core of the node
                  valueFrom:
                    resourceFieldRef: {resource: requests.cpu}
              envFrom:
                - configMapRef: {name: sagerec}
                - secretRef: {name: sagerec-storage}
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data, readOnly: true}
                - {name: tmp, mountPath: /tmp}
                - {name: home, mountPath: /home/sagerec} # --text-model downloads its model here
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: exports, readOnly: true}
            - name: tmp
              emptyDir: {}
            - name: home
              emptyDir: {}

# One job under `hangdoc run`. `kubectl describe pod` shows its verdict as the container's message.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  # The job is run again where hangdoc has ended it, and where its pod was evicted, as by a drain.
  backoffLimit: 3
  podFailurePolicy:
    rules:
      # This comes first, because an evicted pod also has an exit code other than 124.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: 'True'}]
      - action: FailJob
        onExitCodes: {containerName: train, operator: NotIn, values: [124]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: hangdoc-example
          command: [hangdoc, run, --kill-after, auto, --out, /reports, --, python, oom_hang.py]
          resources:
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: reports, mountPath: /reports}
      volumes:
        - name: reports
          persistentVolumeClaim: {claimName: reports}
---
# Or the daemon on every node, with no change to any job.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hangdoc
spec:
  selector:
    matchLabels: {app: hangdoc}
  template:
    metadata:
      labels: {app: hangdoc}
    spec:
      hostPID: true
      containers:
        - name: hangdoc
          image: hangdoc-example
          command: [hangdoc, watch, --out, /var/lib/hangdoc]
          securityContext:
            privileged: true
          volumeMounts:
            - {name: reports, mountPath: /var/lib/hangdoc}
            - {name: logs, mountPath: /var/log, readOnly: true}
      volumes:
        - name: reports
          hostPath: {path: /var/lib/hangdoc, type: DirectoryOrCreate}
        - name: logs
          hostPath: {path: /var/log}

# Three pods take a shard each, on a local control plane inside the pod.
# When the Job has ended, apply report-job.yaml for the verdict.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: e2e-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: e2e
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A shard that fails is not retried, and does not stop the others.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 120
      containers:
        - name: kubetest
          image: registry.example.com/project/kubetest:v1 # see Containerfile
          command: [kubetest]
          args:
            - --up
            - --test
            - --down
            - --timeout=30m
            - --shard=auto/3 # as many as completions
            - --dump=/results/shards/$(JOB_COMPLETION_INDEX)
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: e2e-results}

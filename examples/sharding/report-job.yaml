# Merges the shards of indexed-job.yaml into /results/report. It succeeds only
# if every shard is there and passed.
apiVersion: batch/v1
kind: Job
metadata:
  name: e2e-report
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: kubetest
          image: registry.example.com/project/kubetest:v1
          command: [kubetest]
          args: [report, /results/shards, --dump=/results/report]
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: e2e-results}

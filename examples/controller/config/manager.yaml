apiVersion: v1
kind: Namespace
metadata:
  name: greeter
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: manager
  namespace: greeter
spec:
  selector:
    matchLabels: {app: manager}
  template:
    metadata:
      labels: {app: manager}
    spec:
      serviceAccountName: manager
      securityContext: {runAsNonRoot: true}
      containers:
        - name: manager
          image: controller:latest
          command: [/manager]
          args: [--leader-elect]
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
            periodSeconds: 1
          volumeMounts:
            - {name: certificate, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
        - name: certificate
          secret: {secretName: webhook-certificate}

apiVersion: v1
kind: Service
metadata:
  name: webhook
  namespace: greeter
spec:
  selector: {app: manager}
  ports:
    - {port: 443, targetPort: 9443}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: greeter
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: webhook
  namespace: greeter
spec:
  secretName: webhook-certificate
  dnsNames: [webhook.greeter.svc]
  issuerRef: {name: self-signed}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: greeter
  annotations: {cert-manager.io/inject-ca-from: greeter/webhook}
webhooks:
  - name: mutate.greetings.example.com
    clientConfig:
      service: {namespace: greeter, name: webhook, path: /mutate-example-com-v1-greeting}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [example.com], apiVersions: [v1], resources: [greetings]}
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: greeter
  annotations: {cert-manager.io/inject-ca-from: greeter/webhook}
webhooks:
  - name: validate.greetings.example.com
    clientConfig:
      service: {namespace: greeter, name: webhook, path: /validate-example-com-v1-greeting}
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [example.com], apiVersions: [v1], resources: [greetings]}
    sideEffects: None
    admissionReviewVersions: [v1]

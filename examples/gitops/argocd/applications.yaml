# Warren, and an application that uses it. Replace repoURL with a repository that holds this one's files.
# The application needs a Broker named default in the namespace mailer.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: warren
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/warren.git
    targetRevision: main
    path: charts/warren
    helm:
      valuesObject:
        image: {repository: registry.example.com/warren}
        rbac: {writeSecrets: true, patchPods: true}
  destination: {name: in-cluster, namespace: warren}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: mailer
  namespace: argocd
  # Deleting the Application then deletes its resources. Queues stay on RabbitMQ, with their messages.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/warren.git
    targetRevision: main
    path: examples/chart
    helm:
      valuesObject:
        image: registry.example.com/mailer:1.0.0
  destination: {name: in-cluster, namespace: mailer}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # With PruneLast, a renamed Queue takes its queue over before the old resource goes.
    syncOptions: [CreateNamespace=true, PruneLast=true]
    # Until Warren's CRDs are there.
    retry: {limit: 10}

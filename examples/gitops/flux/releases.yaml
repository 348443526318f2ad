# Warren, and an application that uses it. Replace url with a repository that holds this one's files.
# The application needs a Broker named default in the namespace mailer.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: warren
  namespace: flux-system
spec:
  interval: 5m
  url: https://git.example.com/platform/warren.git
  ref: {branch: main}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: warren
  namespace: flux-system
spec:
  interval: 10m
  releaseName: warren
  targetNamespace: warren
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  chart:
    spec:
      chart: charts/warren
      # By default Flux ignores a commit that leaves the chart's version as it is.
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: warren}
  values:
    image: {repository: registry.example.com/warren}
    rbac: {writeSecrets: true, patchPods: true}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: mailer
  namespace: flux-system
spec:
  interval: 10m
  dependsOn: [{name: warren}]
  releaseName: mailer
  targetNamespace: mailer
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  chart:
    spec:
      chart: examples/chart
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: warren}
  values:
    image: registry.example.com/mailer:1.0.0

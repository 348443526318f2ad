{{- /*
Templates, because Helm never upgrades a chart's crds/ directory. Kept on uninstall, because deleting
a CRD deletes every resource of its kind. `make manifests` writes them.
*/}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" (deepCopy $keep))) }}
{{- if and (eq $crd.spec.names.kind "Broker") $.Values.defaultBroker.enabled (not ($.Capabilities.APIVersions.Has "warren.dev/v1")) }}
{{- /*
The default Broker follows this release as a hook, and without --wait Helm does not wait until its kind is served. So
this CRD goes ahead of all else, as a hook that is marked for the next upgrade to adopt. Only when Helm itself talks to
the cluster, which is when lookup finds something: Argo CD deletes a hook before it applies it again.
*/}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "meta.helm.sh/release-name" $.Release.Name "meta.helm.sh/release-namespace" $.Release.Namespace }}
{{- $_ := merge $crd.metadata (dict "annotations" $hook "labels" (dict "app.kubernetes.io/managed-by" $.Release.Service)) }}
{{- end }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}

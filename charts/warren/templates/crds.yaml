{{- /*
Templates, because Helm never upgrades a chart's crds/ directory. Kept on uninstall, because deleting
a CRD deletes every resource of its kind. `make manifests` writes them.
*/}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
{{- end }}

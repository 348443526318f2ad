{{- $kinds := .Files.Get "files/kinds-by-role.yaml" | fromYaml }}
{{- $wanted := toString .Values.rbac.userRoles }}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") .Values.rbac.create (not .Values.watchNamespaces)) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "warren.name" . }}-view
  labels:
    {{- include "warren.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [warren.dev]
    resources: {{ include "warren.resources" (dict "root" . "suffix" "") }}
    verbs: [get, list, watch]
---
# Runs no pod and reaches no Secret, so it can be bound by itself to people who may do neither.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "warren.name" . }}-topology
  labels:
    {{- include "warren.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [{{ join ", " $kinds.topology }}]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# A Worker runs pods, a User reads and writes Secrets, and the other two read them. The edit role can do all that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "warren.name" . }}-edit
  labels:
    {{- include "warren.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [{{ join ", " $kinds.edit }}]
    verbs: [create, update, patch, delete, deletecollection]
---
# A Broker sends a Secret of its namespace to an address of its author's choice, and lets other namespaces in.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "warren.name" . }}-admin
  labels:
    {{- include "warren.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [warren.dev]
    resources: [{{ join ", " $kinds.admin }}]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}

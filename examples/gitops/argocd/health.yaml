# Teaches Argo CD the health of Warren's resources:
#   kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  # A wildcard works only under this key, not under resource.customizations.health.<group>_<kind>.
  resource.customizations: |
    "warren.dev/*":
      health.lua: |
        local status = obj.status or {}
        if status.observedGeneration ~= obj.metadata.generation then
          return {status = "Progressing", message = "Warren has not seen this spec yet."}
        end
        local conditions = {}
        for _, condition in ipairs(status.conditions or {}) do
          conditions[condition.type] = condition
        end
        local ready = conditions.Ready
        if ready == nil then
          return {status = "Progressing", message = "Warren has not seen this spec yet."}
        end
        -- A Worker stays Ready during a rollout, so these two come first.
        local problem = conditions.Stalled or conditions.Reconciling
        if problem == nil then
          return {status = "Healthy", message = ready.message}
        end
        local health = {status = "Progressing", message = problem.reason .. ": " .. problem.message}
        if problem.reason == "Paused" then
          health.status = "Suspended"
        elseif problem.type == "Stalled" then
          health.status = "Degraded"
        end
        return health

import { ClusterRole, rbacGroup, resourceRule as rule } from "../../kinds/rbac/role.ts";
import type { Labels } from "../../model/object.ts";
import type { Settings } from "../../model/settings.ts";
import { authenticatedGroup, mastersGroup } from "../../model/users.ts";
import { plainObject, type SystemObject } from "../../registry/system-objects.ts";
import type { PolicyRule } from "../../schema/generated/rbac-v1.ts";
import { componentRoles } from "./component-roles.ts";
import { binding, group, manage, metadataOf, read, role, urlRule } from "./system-roles.ts";

const write = "create delete deletecollection patch update";

function viewRules(): PolicyRule[] {
  return [
    rule(
      read,
      "core",
      "configmaps endpoints persistentvolumeclaims persistentvolumeclaims/status pods replicationcontrollers replicationcontrollers/scale serviceaccounts services services/status",
    ),
    rule(
      read,
      "core",
      "bindings events limitranges namespaces/status pods/log pods/status replicationcontrollers/status resourcequotas resourcequotas/status",
    ),
    rule(read, "core", "namespaces"),
    rule(read, "discovery.k8s.io", "endpointslices"),
    rule(
      read,
      "apps",
      "controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status",
    ),
    rule(read, "autoscaling", "horizontalpodautoscalers horizontalpodautoscalers/status"),
    rule(read, "batch", "cronjobs cronjobs/status jobs jobs/status"),
    rule(
      read,
      "extensions",
      "daemonsets daemonsets/status deployments deployments/scale deployments/status ingresses ingresses/status networkpolicies replicasets replicasets/scale replicasets/status replicationcontrollers/scale",
    ),
    rule(read, "policy", "poddisruptionbudgets poddisruptionbudgets/status"),
    rule(read, "networking.k8s.io", "ingresses ingresses/status networkpolicies"),
    rule(read, "resource.k8s.io", "resourceclaims resourceclaims/status resourceclaimtemplates"),
  ];
}

function editRules(): PolicyRule[] {
  return [
    rule(read, "core", "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
    rule("impersonate", "core", "serviceaccounts"),
    rule(write, "core", "pods pods/attach pods/exec pods/portforward pods/proxy"),
    rule("create", "core", "pods/eviction"),
    rule(
      write,
      "core",
      "configmaps events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale secrets serviceaccounts services services/proxy",
    ),
    rule("create", "core", "serviceaccounts/token"),
    rule(
      write,
      "apps",
      "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale",
    ),
    rule(write, "autoscaling", "horizontalpodautoscalers"),
    rule(write, "batch", "cronjobs jobs"),
    rule(
      write,
      "extensions",
      "daemonsets deployments deployments/rollback deployments/scale ingresses networkpolicies replicasets replicasets/scale replicationcontrollers/scale",
    ),
    rule(write, "policy", "poddisruptionbudgets"),
    rule(write, "networking.k8s.io", "ingresses networkpolicies"),
    rule(manage, "coordination.k8s.io", "leases"),
    rule(write, "resource.k8s.io", "resourceclaims resourceclaimtemplates"),
  ];
}

function adminRules(): PolicyRule[] {
  return [
    rule("create", "authorization.k8s.io", "localsubjectaccessreviews"),
    rule(manage, rbacGroup, "rolebindings roles"),
  ];
}

export function everyRight(): PolicyRule[] {
  return [rule("*", "*", "*"), { verbs: ["*"], nonResourceURLs: ["*"] }];
}

function partOf(name: string): Labels {
  return { [`${rbacGroup}/aggregate-to-${name}`]: "true" };
}

function aggregatedRole(name: string, rules: PolicyRule[] | undefined, labels?: Labels): SystemObject {
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: partOf(name) }] };
  return plainObject(ClusterRole, { metadata: metadataOf(name, labels), rules, aggregationRule });
}

/** A role that every authenticated user is bound to. */
export function publicRole(name: string, rules: PolicyRule[]): SystemObject[] {
  return [role(name, rules), binding(name, [group(authenticatedGroup)])];
}

/** The roles and bindings of upstream's that manifests refer to. */
export function defaultRoles({ aggregatedRolesStartEmpty }: Settings): SystemObject[] {
  const [view, edit, admin] = [viewRules(), editRules(), adminRules()];
  const metrics = [rule(read, "metrics.k8s.io", "nodes pods")];
  // A role starts with the rules that aggregation would give it, so that it works before any reconciler has run.
  const gathered = (...parts: PolicyRule[][]): PolicyRule[] | undefined =>
    aggregatedRolesStartEmpty ? undefined : parts.flat();
  const discovery = "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/";
  return [
    role("cluster-admin", everyRight()),
    // metrics-server's chart must be free to make its own, `system:aggregated-metrics-reader`.
    role("rowplane:metrics-reader", metrics, partOf("view")),
    role("system:aggregate-to-view", view, partOf("view")),
    role("system:aggregate-to-edit", edit, partOf("edit")),
    role("system:aggregate-to-admin", admin, partOf("admin")),
    aggregatedRole("view", gathered(metrics, view), partOf("edit")),
    aggregatedRole("edit", gathered(edit, metrics, view), partOf("admin")),
    aggregatedRole("admin", gathered(edit, metrics, view, admin)),
    role("system:discovery", [urlRule(discovery)]),
    role("system:basic-user", [
      rule("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
      rule("create", "authentication.k8s.io", "selfsubjectreviews"),
    ]),
    binding("cluster-admin", [group(mastersGroup)]),
    binding("system:discovery", [group(authenticatedGroup)]),
    binding("system:basic-user", [group(authenticatedGroup)]),
    ...componentRoles(),
  ];
}

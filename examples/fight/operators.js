// Two operators that are each right by themselves, and never come to rest together.

/** Replaces a Deployment's replicas, unless someone else has written it since it was read. */
function scale(api, deployment, replicas, fieldManager) {
  const { namespace, name } = deployment.metadata;
  const body = { ...deployment, spec: { ...deployment.spec, replicas } };
  return api.replaceNamespacedDeployment({ namespace, name, body, fieldManager });
}

/** Keeps every Deployment at three replicas or more. */
export async function availability(api, deployment) {
  if (deployment.spec.replicas < 3) await scale(api, deployment, 3, "availability");
}

/** Keeps every Deployment at two replicas or fewer. */
export async function thrift(api, deployment) {
  if (deployment.spec.replicas > 2) await scale(api, deployment, 2, "thrift");
}

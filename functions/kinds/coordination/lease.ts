import type * as coordination from "../../schema/generated/coordination-v1.ts";
import { ageColumn } from "../columns.ts";
import { builtInKind } from "../kind.ts";
import { errorsOf, type FieldPath } from "../validation/field-path.ts";

export type Lease = coordination.Lease;

function checkSpec({ leaseDurationSeconds = 1, leaseTransitions }: Lease["spec"], at: FieldPath): void {
  if (leaseDurationSeconds <= 0) at.invalid("leaseDurationSeconds", leaseDurationSeconds, "must be greater than 0");
  at.nonNegative("leaseTransitions", leaseTransitions);
}

/** It has no terms, since every node renews one several times a minute. */
export const Lease = builtInKind<Lease>("coordination.k8s.io/v1", "Lease", {
  createsOnUpdate: true,
  requiresRevision: true,
  prepare({ spec }) {
    // Coordinated leader election is switched off in 1.34.
    spec.strategy = undefined;
    spec.preferredHolder = undefined;
  },
  validate: ({ spec }) => errorsOf(spec, "spec", checkSpec),
  columns: [{ name: "Holder", cell: ({ spec }) => spec.holderIdentity ?? "" }, ageColumn],
});

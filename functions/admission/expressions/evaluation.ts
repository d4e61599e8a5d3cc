import { decide } from "../../access/authorize.ts";
import type { Decision } from "../../access/decision.ts";
import { resourceRequest } from "../../access/rbac/matching.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import type { Kind } from "../../kinds/kind.ts";
import { messageOf } from "../../model/logger.ts";
import type { KubeObject, User } from "../../model/object.ts";
import { isPauseDue, type Work } from "../../model/pacing.ts";
import type { RequestInfo, ResourceInfo } from "../../model/request-info.ts";
import { validOrEmptyFieldSelector } from "../../model/selector-syntax.ts";
import { isMaster } from "../../model/users.ts";
import type { AdmissionRequest } from "../../registry/admission.ts";
import { Budget, callLimit, Interruption } from "../../schema/cel/cost.ts";
import { built } from "../../schema/cel/library/authorizer.ts";
import { Converter } from "../../schema/cel/schema-values.ts";
import { CompileError } from "../../schema/cel/syntax.ts";
import type { Key, Value } from "../../schema/cel/values.ts";
import type { MatchCondition } from "../../schema/generated/admissionregistration-v1.ts";
import { attributesOf, type Form, formOf, namespaceOf } from "../form.ts";
import { addEffort, inTurn } from "./effort.ts";
import { programFor, variableNames } from "./programs.ts";

/** Upstream's limits on the cost of a policy's validations, and of the match conditions of a policy or a webhook. */
export const validationsLimit: number = 10 * callLimit;
const conditionsLimit = 2.5 * callLimit;

/** What an attempt at an expression, and a read of a user's rights, take beyond the expression's own steps. */
const attemptEffort = 100;
const decisionEffort = 100_000;

export const outOfBudget: Error = new Error(
  "validation failed due to running out of cost budget, no further validation rules will be run",
);

/** An expression cannot wait. It stops when it needs what is not there yet, and starts again once that is supplied. */
class Need extends Interruption {
  readonly supply: () => Promise<void>;

  constructor(supply: () => Promise<void>) {
    super();
    this.supply = supply;
  }
}

/** One request as expressions see it. Each part is read and converted once, when one first names it. */
export class Inputs {
  readonly request: AdmissionRequest;
  readonly #as: Kind;
  #form: Promise<Form> | undefined;
  readonly #converter = new Converter();
  readonly #values = new Map<string, Value>();
  readonly #decisions = new Map<string, Decision>();

  constructor(request: AdmissionRequest, as: Kind) {
    this.request = request;
    this.#as = as;
  }

  async get(name: string): Promise<Value> {
    if (!this.#values.has(name)) this.#values.set(name, await this.#make(name));
    return this.#values.get(name) as Value;
  }

  convert(value: unknown): Promise<Value> {
    const [converter, request] = [this.#converter, this.request];
    return inTurn(request, function* () {
      const before = converter.count;
      const converted = yield* converter.convert(value);
      addEffort(request, 2 * (converter.count - before));
      return converted;
    });
  }

  async #make(name: string): Promise<Value> {
    const { kind, namespace, subresource = "", context } = this.request;
    if (name === "object" || name === "oldObject" || name === "request") {
      this.#form ??= formOf(this.request, this.#as);
      const form = await this.#form;
      return this.convert(name === "request" ? attributesOf(this.request, this.#as, form) : form[name]);
    }
    if (name === "namespaceObject") {
      const found = namespace ? await context.read.get(Namespace, namespace) : undefined;
      const metadata = { ...found?.metadata, managedFields: undefined, ownerReferences: undefined };
      return this.convert(found && { metadata, spec: found.spec, status: found.status });
    }
    const { group, version, plural } = kind;
    const own = { group, version, plural, subresource, namespace: namespaceOf(this.request), name: this.request.name };
    const resource = resourceRequest("", name === "authorizer" ? {} : own).resource as ResourceInfo;
    const question = { user: context.user, path: "", resource, decide: this.#decide.bind(this) };
    return built(name === "authorizer" ? "Authorizer" : "ResourceCheck", question);
  }

  #decide(user: User, asked: RequestInfo): Decision {
    const key = JSON.stringify([user.username, user.groups.length, asked]);
    const known = this.#decisions.get(key);
    if (known) return known;
    throw new Need(async () => {
      const { context } = this.request;
      if (!isMaster(user)) addEffort(this.request, decisionEffort);
      const resource = asked.resource && {
        ...asked.resource,
        fieldSelector: validOrEmptyFieldSelector(asked.resource.fieldSelector),
      };
      this.#decisions.set(key, await decide(context.read, user, { ...asked, resource }));
    });
  }
}

/** The value of `variables`. */
class LazyVariables extends Map<Key, Value> {
  readonly #find: (name: string) => Value | undefined;

  constructor(find: (name: string) => Value | undefined) {
    super();
    this.#find = find;
  }

  override get(name: Key): Value | undefined {
    return this.#find(String(name));
  }
}

/** Runs the expressions of one webhook, or of one policy with one of its parameters. A failure is a result, and is not thrown. */
export class Evaluation {
  /** What the expressions may still cost together. */
  left: number = conditionsLimit;
  readonly #inputs: Inputs;
  readonly #params: KubeObject | undefined;
  readonly #sources: ReadonlyMap<string, string> | undefined;
  readonly #variables = new Map<string, Value | Error>();
  #isMatching = false;

  /** `variables` are the expressions by name. */
  constructor(inputs: Inputs, params?: KubeObject, variables?: ReadonlyMap<string, string>) {
    this.#inputs = inputs;
    this.#params = params;
    this.#sources = variables;
  }

  /** A condition that fails counts only if none is false. */
  async meets(conditions: MatchCondition[]): Promise<boolean | Error> {
    const failures = new Set<string>();
    this.#isMatching = true;
    for (const { expression } of conditions) {
      const result = await this.run(expression);
      if (result === false) return false;
      if (result === outOfBudget) return outOfBudget;
      if (result instanceof Error) failures.add(result.message);
      else if (result !== true) failures.add(`expression '${expression}' resulted in error: its value is not a bool`);
    }
    this.#isMatching = false;
    const why = [...failures].join(", ");
    return failures.size === 0 || new Error(failures.size > 1 ? `[${why}]` : why);
  }

  async run(source: string): Promise<Value | Error> {
    const result = await this.#evaluate(source);
    if (this.left < 0) return outOfBudget;
    if (result instanceof CompileError) return new Error(`compilation error: compilation failed: ${result.message}`);
    return result instanceof Error ? new Error(`expression '${source}' resulted in error: ${result.message}`) : result;
  }

  async #evaluate(source: string): Promise<Value | Error> {
    const { request } = this.#inputs;
    const program = await programFor(request, source);
    if (program instanceof CompileError) return program;
    const values: Value[] = [];
    for (const name of variableNames) values.push(program.uses(name) ? await this.#valueOf(name) : null);
    while (this.left >= 0) {
      const budget = new Budget();
      const result = await inTurn(request, function* (): Work<Value | Error> {
        if (isPauseDue()) yield;
        try {
          return program.evaluate(values, budget);
        } catch (error) {
          return error instanceof Error ? error : new Error(messageOf(error));
        } finally {
          addEffort(request, attemptEffort + Math.min(budget.worked, callLimit));
        }
      });
      if (!(result instanceof Need)) {
        this.left -= Math.min(budget.spent, callLimit + 1);
        return result;
      }
      await result.supply();
    }
    return outOfBudget;
  }

  #valueOf(name: string): Value | Promise<Value> {
    if (name === "params") return this.#inputs.convert(this.#params);
    if (name === "variables") return new LazyVariables((wanted) => this.#variable(wanted));
    // As upstream, match conditions do not see the namespace.
    return name === "namespaceObject" && this.#isMatching ? null : this.#inputs.get(name);
  }

  #variable(name: string): Value | undefined {
    const [source, known] = [this.#sources?.get(name), this.#variables.get(name)];
    if (known instanceof Error) throw known;
    if (known !== undefined || source === undefined) return known;
    throw new Need(async () => {
      const failure = (why: string): Error => new Error(`composited variable "${name}" fails to evaluate: ${why}`);
      // A policy that an earlier release stored was not checked for circles.
      this.#variables.set(name, failure("it depends on itself"));
      const result = await this.#evaluate(source);
      this.#variables.set(name, result instanceof Error ? failure(result.message) : result);
    });
  }
}

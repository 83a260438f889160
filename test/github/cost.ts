import {
  type DocumentNode,
  type FieldNode,
  type FragmentDefinitionNode,
  Kind,
  type OperationDefinitionNode,
  type SelectionSetNode,
  valueFromASTUntyped,
} from "graphql";
import type { Json } from "./wire.ts";

const MAX_NODES = 500_000;

/** Prices a query as GitHub does: one request per connection per possible parent, and 100 requests a point. */
export function price(document: DocumentNode, operation: OperationDefinitionNode, given: Json) {
  const fragments = document.definitions.filter((it): it is FragmentDefinitionNode => it.kind === "FragmentDefinition");
  const variables = { ...given };
  for (const { variable, defaultValue } of operation.variableDefinitions ?? []) {
    if (defaultValue) variables[variable.name.value] ??= valueFromASTUntyped(defaultValue);
  }
  const errors: { type: string; message: string }[] = [];
  let requests = 0;
  let nodeCount = 0;

  const argument = (field: FieldNode, name: string): Json => {
    const node = field.arguments?.find((it) => it.name.value === name);
    return node && valueFromASTUntyped(node.value, variables);
  };
  const isSkipped = (node: Json) =>
    node.directives?.some((it: Json) => argument(it, "if") === (it.name.value === "skip"));
  const fields = (set?: SelectionSetNode): FieldNode[] =>
    (set?.selections ?? []).flatMap((it) => {
      if (isSkipped(it)) return [];
      if (it.kind === Kind.FIELD) return [it];
      if (it.kind === Kind.INLINE_FRAGMENT) return fields(it.selectionSet);
      return fields(fragments.find((fragment) => fragment.name.value === it.name.value)?.selectionSet);
    });

  function walk(field: FieldNode, parents: number): void {
    const name = field.name.value;
    const children = fields(field.selectionSet);
    const size = argument(field, "first") ?? argument(field, "last");
    const ids = name === "nodes" ? argument(field, "ids")?.length : undefined;
    if (size == null && children.some((child) => ["nodes", "edges"].includes(child.name.value))) {
      const message = `You must provide a \`first\` or \`last\` value to properly paginate the \`${name}\` connection.`;
      errors.push({ type: "MISSING_PAGINATION_BOUNDARIES", message });
    } else if ((size ?? ids) > 100 || size < 1) {
      const message = `Requesting ${size ?? ids} records on \`${name}\` is outside the limit of 1 to 100 records.`;
      errors.push({ type: "EXCESSIVE_PAGINATION", message });
    }
    if (size) {
      requests += parents;
      nodeCount += parents * size;
    }
    for (const child of children) walk(child, parents * (size ?? ids ?? 1));
  }

  for (const field of fields(operation.selectionSet)) walk(field, 1);
  if (nodeCount > MAX_NODES) {
    const message = `This query requests up to ${nodeCount} possible nodes which exceeds the maximum limit of 500,000.`;
    errors.push({ type: "MAX_NODE_LIMIT_EXCEEDED", message });
  }
  return { cost: Math.max(1, Math.round(requests / 100)), nodeCount, errors };
}

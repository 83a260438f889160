import { readFileSync } from "node:fs";
import {
  buildClientSchema,
  type DocumentNode,
  execute,
  type GraphQLError,
  type GraphQLFieldResolver,
  GraphQLInt,
  type GraphQLSchema,
  getNamedType,
  getOperationAST,
  isNonNullType,
  parse,
  validate,
} from "graphql";
import { Refusal } from "./actions.ts";
import { price } from "./cost.ts";
import type { GitHub } from "./index.ts";
import { rootView } from "./views/root.ts";
import { type Call, type Json, json } from "./wire.ts";

// GitHub declares its ids as Int, and sends values past 32 bits.
GraphQLInt.serialize = Number;

type Checked = { document?: DocumentNode; errors: object[] };
const schemas = new Map<string, { schema: GraphQLSchema; queries: Map<string, Checked> }>();

function schemaWithout(missing: string[]) {
  const known = schemas.get(missing.join());
  if (known) return known;
  const file = new URL("../../node_modules/@octokit/graphql-schema/schema.json", import.meta.url);
  const parsed = JSON.parse(readFileSync(file, "utf8"));
  const introspection = parsed.data ?? parsed;
  for (const type of introspection.__schema.types) {
    type.fields &&= type.fields.filter((field: Json) => !missing.includes(`${type.name}.${field.name}`));
  }
  const built = {
    schema: buildClientSchema(introspection, { assumeValid: true }),
    queries: new Map<string, Checked>(),
  };
  schemas.set(missing.join(), built);
  return built;
}

function check(schema: GraphQLSchema, query: string): Checked {
  try {
    const document = parse(query);
    // gh's own queries select one name as both String and String!, so GitHub must allow that.
    const errors = validate(schema, document).filter(({ message }) => !/types "(\w+)!?" and "\1!?"/.test(message));
    return { document, errors: errors.map(invalid) };
  } catch (error) {
    return { errors: [invalid(error as GraphQLError)] };
  }
}

function invalid({ message, locations }: GraphQLError): object {
  const [, fieldName, typeName] = /^Cannot query field "(\w+)" on type "(\w+)"/.exec(message) ?? [];
  if (!fieldName) return { message, locations };
  const extensions = { code: "undefinedField", typeName, fieldName };
  return { message: `Field '${fieldName}' doesn't exist on type '${typeName}'`, locations, extensions };
}

/** Pages an array. An entry may be a function, so that only the page's own views get built. */
function connection({ items, ...extra }: Json, { first, last, after, before }: Json) {
  const position = (cursor: string) => Number(atob(cursor).slice("cursor:".length));
  const cursor = (index: number) => btoa(`cursor:${index}`);
  let start = after ? position(after) + 1 : 0;
  let end = before ? position(before) : items.length;
  if (first) end = Math.min(end, start + first);
  if (last) start = Math.max(start, end - last);
  const nodes = () => items.slice(start, end).map((item: Json) => (typeof item === "function" ? item() : item));
  const cursors = end > start ? { startCursor: cursor(start), endCursor: cursor(end - 1) } : {};
  return {
    totalCount: items.length,
    pageInfo: { hasNextPage: end < items.length, hasPreviousPage: start > 0, ...cursors },
    nodes,
    edges: () => nodes().map((node: Json, index: number) => ({ node, cursor: cursor(start + index) })),
    ...extra,
  };
}

function resolver(github: GitHub): GraphQLFieldResolver<Json, unknown> {
  // A fault may be limited to one pull request, which is the nearest one on the way from the root.
  const pullAt = new WeakMap<object, string>();
  const faultAt = (field: string, path: Json) => {
    if (github.fieldFaults.size === 0) return undefined;
    let at = path;
    while (at && !pullAt.has(at)) at = at.prev;
    const fault = [...github.fieldFaults].find(
      (it) => it.field === field && (!it.pull || it.pull.id === pullAt.get(at)),
    );
    if (!fault) return undefined;
    const { message = "Resource not accessible by personal access token", type, extensions } = fault;
    return Object.assign(new Refusal(403, message, type), { extensions });
  };
  const pullsRead = new Set<string>();
  const enter = (path: object, id: string) => {
    pullAt.set(path, id);
    if (pullsRead.size < github.maxPullsPerQuery) pullsRead.add(id);
    if (!pullsRead.has(id))
      throw new Refusal(200, "Resource limits for this query exceeded.", "RESOURCE_LIMITS_EXCEEDED");
  };
  return (source, args, _, { fieldName, parentType, returnType, path }) => {
    const field = `${parentType.name}.${fieldName}`;
    if (parentType.name === "PullRequest") enter(path, source.id);
    const fault = faultAt(field, path);
    if (fault) throw fault;
    const value = typeof source[fieldName] === "function" ? source[fieldName](args) : source[fieldName];
    const isConnection = getNamedType(returnType).name.endsWith("Connection");
    const needsModel = isNonNullType(returnType) || isConnection || ["Query", "Mutation"].includes(parentType.name);
    if (source[fieldName] === undefined && needsModel) throw github.lacks(field);
    if (value && isConnection) {
      return connection(Array.isArray(value) ? { items: value } : value, args);
    }
    return Array.isArray(value) ? value.map((item) => faultAt(item?.__typename, path) ?? item) : value;
  };
}

export async function serveGraphql({ github, log, host }: Call, budget: Json): Promise<Response> {
  const { query = "", variables } = log;
  const { schema, queries } = schemaWithout(github.missingFields[host] ?? []);
  const checked = queries.get(query) ?? check(schema, query);
  queries.set(query, checked);
  const { document } = checked;
  if (!document || checked.errors.length > 0) return json({ errors: checked.errors });
  const operation = getOperationAST(document);
  if (!operation) return json({ errors: [{ message: "An operation name is required" }] });
  const { cost, nodeCount, errors: limits } = price(document, operation, variables);
  if (limits.length > 0) return json({ errors: limits });
  log.points = cost;
  budget.used += cost;
  const limit = github.hourlyLimit;
  const spent = { used: budget.used, remaining: Math.max(0, limit - budget.used), resetAt: new Date(budget.resetAt) };
  const rootValue = {
    ...rootView({ github, host, login: log.login as string }),
    rateLimit: { cost, nodeCount, limit, ...spent },
  };
  const fieldResolver = resolver(github);
  const { data, errors } = await execute({ schema, document, rootValue, variableValues: variables, fieldResolver });
  const typed = errors?.map((error) => ({ type: (error.originalError as Refusal)?.type, ...error.toJSON() }));
  return json({ data, errors: typed });
}

import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import type { RouteContract } from '../../core/api';
import { problemSchema } from '../../core/api/contract';
import { REFUSALS } from '../../core/refusal-codes';
import { VERSION } from '../../runtime/files';
import { API_PREFIX } from './router';

function jsonSchema(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.JSONSchema {
  const document = z.toJSONSchema(schema, {
    io,
    unrepresentable: 'any',
    // Later releases add fields to answers, and a generated client must not refuse those.
    override({ jsonSchema: part }) {
      if (io === 'output' && part.additionalProperties === false) delete part.additionalProperties;
    },
  });
  delete document.$schema;
  return document;
}

function contentOf(shape: z.ZodType | string, io: 'input' | 'output'): object {
  return typeof shape === 'string' ? { [shape]: {} } : { 'application/json': { schema: jsonSchema(shape, io) } };
}

function describeAccess({ access }: RouteContract): string {
  if (access === 'public') return 'Needs no token.';
  if (access === 'read') return 'Needs any token, or none with auth.anonymousRead.';
  return access === 'token' ? 'Needs any token.' : `Needs the role ${access.join(' or ')}.`;
}

function parametersOf({ path, params, query, keyed }: RouteContract): object[] {
  const inPath = params && jsonSchema(params, 'input').properties;
  const { properties = {}, required = [] } = query ? jsonSchema(query, 'input') : {};
  const names = [...path.matchAll(/:(\w+)/g)].map(([, name = '']) => name);
  return [
    ...names.map((name) => ({ name, in: 'path', required: true, schema: inPath?.[name] ?? { type: 'string' } })),
    ...Object.keys(properties).map((name) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema: properties[name],
    })),
    ...(keyed ? [{ name: 'Idempotency-Key', in: 'header', schema: { type: 'string' } }] : []),
  ];
}

/** `GET /proposals/:id/diff` is `getProposalsByIdDiff`. */
function operationIdOf({ method, path }: RouteContract): string {
  const words = path.replaceAll(':', 'by/').split(/\W+/);
  return method.toLowerCase() + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join('');
}

/** The statuses of refusals, less those that this kind of route cannot give. */
function refusalStatusesOf({ method, access, body }: RouteContract): number[] {
  const all = [...new Set(Object.values(REFUSALS).map(({ status }) => status))];
  if (access === 'public') return [400, 401, 403, 500, 503];
  const impossible = [...(body ? [] : [413]), ...(method === 'GET' ? [501, 504] : [])];
  return all.filter((status) => !impossible.includes(status));
}

/** No body counts as `{}`, except in a PUT. */
function bodyOf({ method }: RouteContract, body: z.ZodType | string): object {
  const required = method === 'PUT' || typeof body === 'string' || !body.safeParse({}).success;
  return { required, content: contentOf(body, 'input') };
}

function describe(route: RouteContract): object {
  const { summary, body, response, statuses = [200], access } = route;
  const responses: Record<string, object> = {};
  for (const status of [...refusalStatusesOf(route), 'default'])
    responses[status] = { $ref: '#/components/responses/problem' };
  for (const status of statuses) {
    const content = status < 300 ? contentOf(response, 'output') : undefined;
    responses[status] = { description: STATUS_CODES[status], content };
  }
  return {
    operationId: operationIdOf(route),
    summary,
    description: `${describeAccess(route)}${route.scope === 'root' ? ' The token must read /.' : ''}`,
    security: access === 'public' ? [] : undefined,
    parameters: parametersOf(route),
    requestBody: body && bodyOf(route, body),
    responses,
  };
}

export function openApiDocument(routes: RouteContract[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes)
    (paths[route.path.replace(/:(\w+)/g, '{$1}')] ??= {})[route.method.toLowerCase()] = describe(route);
  const content = { 'application/problem+json': { schema: jsonSchema(problemSchema, 'output') } };
  return {
    openapi: '3.1.0',
    info: { title: 'Trunkline', version: VERSION },
    servers: [{ url: API_PREFIX }],
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
      responses: { problem: { description: 'A refusal or a fault, as RFC 9457 has it.', content } },
    },
  };
}

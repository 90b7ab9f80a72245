import { z } from 'zod';
import { VERSION } from '../../runtime/files';
import type { Route } from './route';
import { API_PREFIX } from './router';

const problem = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: z.string().describe('Stable: programs may branch on it.'),
  hint: z.string().describe('What to do next.'),
});

function jsonSchema(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.JSONSchema {
  const document = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  delete document.$schema;
  return document;
}

function describeAccess({ access }: Route): string {
  if (access === 'public') return 'Needs no token.';
  if (access === 'read') return 'Needs any token, or none with auth.anonymousRead.';
  return access === 'token' ? 'Needs any token.' : `Needs the role ${access.join(' or ')}.`;
}

function parametersOf({ path, params, query, keyed }: Route): object[] {
  const inPath = params && jsonSchema(params, 'input').properties;
  const { properties = {}, required = [] } = query ? jsonSchema(query, 'input') : {};
  return [
    ...[...path.matchAll(/:(\w+)/g)].map(([, name = '']) => ({
      name,
      in: 'path',
      required: true,
      schema: inPath?.[name] ?? { type: 'string' },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
    ...(keyed ? [{ name: 'Idempotency-Key', in: 'header', schema: { type: 'string' } }] : []),
  ];
}

function describe(route: Route): object {
  const { summary, body, response, status = 200, access } = route;
  const content =
    typeof response === 'string'
      ? { [response]: {} }
      : { 'application/json': { schema: jsonSchema(response, 'output') } };
  return {
    summary,
    description: describeAccess(route),
    security: access === 'public' ? [] : undefined,
    parameters: parametersOf(route),
    requestBody: body && { content: { 'application/json': { schema: jsonSchema(body, 'input') } } },
    responses: { [status]: { description: 'Done.', content }, default: { $ref: '#/components/responses/problem' } },
  };
}

export function openApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes)
    (paths[route.path.replace(/:(\w+)/g, '{$1}')] ??= {})[route.method.toLowerCase()] = describe(route);
  const content = { 'application/problem+json': { schema: jsonSchema(problem, 'output') } };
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

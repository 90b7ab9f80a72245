import { z } from 'zod';
import type { Contracts } from './contract';

export const SESSIONS_API = {
  'GET /site': {
    summary: 'Tell the web pages how this server is set up',
    access: 'read',
    scope: 'none',
    response: z.object({
      hasTokens: z.boolean().describe('False under `--auth none`.'),
      workflowsUrl: z.string().nullable().describe("In the Temporal UI. An operation's id follows it, after a slash."),
    }),
  },
  'POST /session': {
    summary: 'Sign a browser in, by setting its session cookie',
    access: 'public',
    scope: 'none',
    body: z.strictObject({ secret: z.string().trim().min(1).describe("A token, or a sign-in link's code.") }),
    response: z.object({ name: z.string() }),
  },
  'DELETE /session': { summary: "End the cookie's session", access: 'public', scope: 'none', response: z.object({}) },
  'POST /session/links': {
    summary: 'Make a link that signs a browser in as the caller, once',
    access: 'token',
    scope: 'none',
    response: z.object({ url: z.string(), expiresInSeconds: z.int() }),
  },
} satisfies Contracts;

import { z } from 'zod';
import type { Contracts } from './contract';

export const MCP_API = {
  'POST /mcp': {
    summary: 'Answer one message of the Model Context Protocol, with no session',
    access: 'read',
    // Each tool calls the API with the caller's token, and is scoped there.
    scope: 'none',
    body: z.looseObject({ jsonrpc: z.literal('2.0') }),
    // The last two are the protocol's own errors, for a wrong Accept or Content-Type.
    statuses: [200, 202, 406, 415],
    response: '*/*',
  },
} satisfies Contracts;

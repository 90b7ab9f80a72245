import { z } from 'zod';
import type { Contracts } from './contract';

export const MCP_API = {
  'POST /mcp': {
    summary: 'Answer one message of the Model Context Protocol, with no session',
    access: 'read',
    body: z.looseObject({ jsonrpc: z.literal('2.0') }),
    statuses: [200, 202],
    response: '*/*',
  },
} satisfies Contracts;

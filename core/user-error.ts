/** A mistake that the person at the terminal can mend. The command line prints the message alone, with no stack. */
export class UserError extends Error {}

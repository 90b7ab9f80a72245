export const eventSettings = {};

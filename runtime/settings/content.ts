export const contentSettings = {};

import { styleText } from 'node:util';

export type Style = Parameters<typeof styleText>[0];

export function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

export function heading(text: string, style: Style = 'bold'): void {
  console.log(`\n${paint(style, text)}\n`);
}

export function line(...cells: string[]): void {
  console.log(`  ${cells.join('  ')}`);
}

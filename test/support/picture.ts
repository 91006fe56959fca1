import type { IBufferCell } from "@xterm/headless";
import stringWidth from "string-width";
import type { Screen } from "./screen.js";

export const looks = {
  dark: { background: "#14161a", foreground: "#d8dadd" },
  light: { background: "#ffffff", foreground: "#1c1e21" },
};

const [cellWidth, cellHeight, margin] = [9, 19, 10];
const sixteen =
  "000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5 7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff";

/** xterm's palette. */
export function paletteColour(index: number): string {
  if (index < 16) return `#${sixteen.split(" ")[index]}`;
  const cube = [36, 6, 1]
    .map((step) => Math.floor((index - 16) / step) % 6)
    .map((level) => level && 55 + 40 * level);
  const channels = index < 232 ? cube : [0, 0, 0].map(() => 8 + 10 * (index - 232));
  return `#${channels.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

export function coloursOf(cell: IBufferCell, look: typeof looks.dark): { ink: string; paper: string } {
  const ink = cell.isFgDefault() ? look.foreground : paletteColour(cell.getFgColor());
  const paper = cell.isBgDefault() ? look.background : paletteColour(cell.getBgColor());
  return cell.isInverse() ? { ink: paper, paper: ink } : { ink, paper };
}

/** Lines and bars as shapes, which join up whatever the viewer's font: left, top, width and height in a cell. */
function shapeOf(character: string): number[] | undefined {
  const eighths = "▁▂▃▄▅▆▇".indexOf(character) + 1;
  if (eighths > 0) return [0, cellHeight - 2 - 2 * eighths, cellWidth - 1, 2 * eighths];
  return { "│": [4, 0, 1, cellHeight], "┃": [3, 0, 3, cellHeight], "─": [0, 9, cellWidth, 1] }[character];
}

function rowOf(screen: Screen, y: number, look: typeof looks.dark): string {
  const boxes: { x: number; top: number; width: number; height: number; fill: string }[] = [];
  const words: { x: number; end: number; text: string; style: string }[] = [];
  const box = (x: number, [left = 0, top = 0, width = 0, height = 0]: number[], fill: string) => {
    const last = boxes.at(-1);
    if (last?.fill === fill && last.height === height && last.x + last.width === x + left)
      last.width += width;
    else boxes.push({ x: x + left, top: y * cellHeight + top, width, height, fill });
  };
  for (const [column, cell] of screen.cells(y).entries()) {
    const [x, text, { ink, paper }] = [column * cellWidth, cell.getChars().trim(), coloursOf(cell, look)];
    if (paper !== look.background) box(x, [0, 0, cellWidth, cellHeight], paper);
    if (!text) continue;
    const shape = shapeOf(text);
    if (shape) {
      box(x, shape, ink);
      continue;
    }
    const shapes = [
      cell.isBold() && 'font-weight="bold"',
      cell.isItalic() && 'font-style="italic"',
      cell.isDim() && 'opacity=".6"',
    ];
    const style = [`fill="${ink}"`, ...shapes.filter(Boolean)].join(" ");
    const [last, end] = [words.at(-1), x + stringWidth(text) * cellWidth];
    if (last?.end === x && last.style === style) Object.assign(last, { end, text: last.text + text });
    else words.push({ x, end, text, style });
  }
  const escaped = (text: string) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return [
    ...boxes.map(
      ({ x, top, width, height, fill }) =>
        `<rect x="${x}" y="${top}" width="${width}" height="${height}" fill="${fill}"/>`,
    ),
    ...words.map(
      ({ x, end, text, style }) =>
        `<text x="${x}" y="${y * cellHeight + 14}" textLength="${end - x}" ${style}>${escaped(text)}</text>`,
    ),
  ].join("");
}

/** What the screen shows, as SVG. */
export function pictureOf(screen: Screen, title: string, look = looks.dark): string {
  const { cols, rows } = screen.emulator;
  const [width, height] = [cols * cellWidth + 2 * margin, rows * cellHeight + 2 * margin];
  const cursor = `<rect x="${screen.cursor.x * cellWidth}" y="${screen.cursor.y * cellHeight + 1}" width="2" height="17" fill="${look.foreground}"/>`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">`,
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" rx="6" fill="${look.background}"/>`,
    `<g transform="translate(${margin} ${margin})" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15" shape-rendering="crispEdges">`,
    ...Array.from({ length: rows }, (_, y) => rowOf(screen, y, look)),
    screen.cursorShown ? cursor : "",
    "</g></svg>\n",
  ].join("\n");
}

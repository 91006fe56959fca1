import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { API, ModifierFlags, SymbolFlags } from "typescript/sync";
import { expect, test } from "vitest";
import { cleanUp, tempDir } from "../support/cluster.js";
import { type Build, current, forEachRelease } from "./builds.js";
import { expectNamesKept } from "./names.js";

function entryPoints({ manifest }: Build) {
  return Object.entries(manifest.exports)
    .filter(([, { types }]) => types)
    .map(([path, { types }]) => ({ specifier: join(manifest.name, path), types }));
}

/** Lists the programs, the entry points, and what those export at run time. */
function runtimeNames(build: Build): string[] {
  const { bin, exports } = build.manifest;
  const exported = entryPoints(build).flatMap(({ specifier }) =>
    Object.entries(build.load(specifier)).map(([name, value]) => `${specifier}: ${typeof value} ${name}`),
  );
  return [...Object.keys(bin), ...Object.keys(exports), ...exported];
}

/** A member that a mapped type makes has no declaration, and counts as the package's own. */
function isOwn({ declarations }): boolean {
  return (
    declarations.length === 0 || declarations.some(({ path }) => !/\/node_modules\/|^bundled:/.test(path))
  );
}

function isPublic(symbol): boolean {
  // The compiler gives these prefixes to #private members and to members whose key is a symbol.
  if (/^(#|__[#@])/.test(symbol.name)) return false;
  const modifiers = symbol.valueDeclaration?.resolve()?.modifierFlags ?? 0;
  return !(modifiers & (ModifierFlags.Private | ModifierFlags.Protected));
}

/** Lists a type's public members and the strings that it may be. It does not look inside Node's own types. */
function membersOf(checker, type, path: string, parents = []): string[] {
  if (parents.includes(type.id)) return [];
  const inside = (inner, innerPath) => membersOf(checker, inner, innerPath, [...parents, type.id]);
  if (type.isStringLiteralType()) return [`${path} = "${type.value}"`];
  if (type.isUnionType()) return type.getTypes().flatMap((choice) => inside(choice, path));
  if (checker.isArrayType(type)) return inside(checker.getTypeArguments(type)[0], `${path}[]`);
  const properties = checker.getPropertiesOfType(type);
  if (!properties.some(isOwn)) return [];
  return properties.filter(isPublic).flatMap((property) => {
    const member = `${path}.${property.name}`;
    return [member, ...(isOwn(property) ? inside(checker.getTypeOfSymbol(property), member) : [])];
  });
}

/** Asks the compiler what the declaration files export, so that it does not matter which file declares a name. */
function declaredNames(build: Build): string[] {
  const files = new Map(
    entryPoints(build).map(({ specifier, types }) => [specifier, join(build.root, types)]),
  );
  // Params and Result are generic, so their fields only show once a method is filled in.
  const applied = join(tempDir(), "applied.mts");
  const client = JSON.stringify(files.get("rdma-chat").replace(/\.d\.ts$/, ".js"));
  writeFileSync(
    applied,
    `import type { Method, Params, Result } from ${client};
     export type Methods = { [M in Method]: { params: Params<M>; result: Result<M> } };`,
  );
  files.set("api", applied);

  const api = new API({ cwd: build.root });
  cleanUp(() => api.close());
  const { options } = api.parseConfigFile(join(build.root, "tsconfig.json"));
  const program = api.createProgram([...files.values()], options);
  const { checker } = program.getProject();
  return [...files].flatMap(([specifier, file]) =>
    checker
      .getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))
      .flatMap((exported) => {
        const path = `${specifier}: ${exported.name}`;
        const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
        const isType = symbol.flags & SymbolFlags.Type;
        return [path, ...(isType ? membersOf(checker, checker.getDeclaredTypeOfSymbol(symbol), path) : [])];
      }),
  );
}

forEachRelease((release) => {
  test("the package keeps its programs, entry points and exported values", () => {
    expectNamesKept(runtimeNames(release), runtimeNames(current));
  });

  test("the declaration files keep every export, member and string value", () => {
    const released = declaredNames(release);
    // These samples show that the search reaches each sort of name.
    expectNamesKept(
      [
        "rdma-chat: Client.subscribe",
        "rdma-chat: ClientEvents.lost.resume",
        "rdma-chat: Status.gaps[].missed",
        'rdma-chat: ErrorCode = "storage"',
        "rdma-chat/rdma: Socket.setNoDelay",
        "api: Methods.send.params.file.upload",
      ],
      released,
    );
    expect(released).not.toContain("rdma-chat/rdma: Server.onRequest");
    expectNamesKept(released, declaredNames(current));
  });
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../support/cleanup.js";
import { shell } from "./installation.js";

const fromConda = async (command: string) =>
  (await shell(`source packaging/toolchain.sh; ${command}`, ".")).trim();

export const toolchain = () => fromConda("toolchain");

/** Makes a root folder with glibc 2.28, GCC 8's libraries and a shell. It has no Node, compiler or RDMA library. */
export async function oldRoot(): Promise<string> {
  const root = tempDir();
  const gcc = await fromConda("conda_packages gcc8 libstdcxx-ng=8.5.0 libgcc-ng=8.5.0");
  await shell(
    `mkdir -p bin lib64 usr/bin etc dev proc tmp; ln -s lib64 lib; ln -s ../lib64 usr/lib64; chmod 755 .
    cp -a '${await toolchain()}'/*-conda-linux-gnu/sysroot/lib64/{ld*,lib{c,dl,m,pthread,rt,util,nss_files}[.-]*so*} lib64
    cp -L '${gcc}'/lib/{libstdc++.so.6,libgcc_s.so.1} lib64
    cp "$(type -P busybox)" bin; for name in sh rm readlink touch; do ln -s busybox bin/$name; done
    echo 'alice:x:1000:1000::/home/alice:/bin/sh' >etc/passwd`,
    root,
  );
  return root;
}

/** Builds a package with no files, which tells rpm about the libraries in `root`, the shell and its tools. */
export async function basePackage(root: string): Promise<string> {
  const folder = tempDir();
  const provided = await shell(
    `ls ${root}/lib64/*.so.* | "$(rpm -E %_rpmconfigdir)/elfdeps" --provides`,
    ".",
  );
  const provides = [...new Set(provided.trim().split("\n")), "/bin/sh", "coreutils", "diffutils"];
  const head = ["Name: base", "Version: 8", "Release: 1", "Summary: A stand-in", "License: MIT"];
  const spec = [...head, ...provides.map((name) => `Provides: ${name}`), "%description", "%files", ""];
  writeFileSync(join(folder, "base.spec"), spec.join("\n"));
  const build = `rpmbuild -bb --quiet --define "_topdir $PWD" --define "_dbpath $PWD/db" base.spec >&2`;
  return (await shell(`${build}; ls $PWD/RPMS/*/*.rpm`, folder)).trim();
}

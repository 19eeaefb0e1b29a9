//! Compiles with nvcc.
//!
//! nvcc hands its arguments on through a shell of its own. So macros and folders reach it as files
//! in a scratch folder, and an option with a shell's special characters is refused.

use super::Architecture;
use super::compile::{Image, Target, Toolchain};
use super::source::Recipe;
use crate::{Error, Result, Settings};
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

pub(super) struct Nvcc {
    program: PathBuf,
    identity: String,
    version: (u32, u32),
    architectures: Vec<Architecture>,
}

impl Nvcc {
    pub(super) fn get() -> Result<&'static Self> {
        static NVCC: OnceLock<Result<Nvcc>> = OnceLock::new();
        NVCC.get_or_init(Self::find).as_ref().map_err(Error::clone)
    }

    fn find() -> Result<Self> {
        let under = |root: PathBuf| ["bin/nvcc", "nvidia/cu13/bin/nvcc"].map(|program| root.join(program));
        let programs: Vec<PathBuf> = match Settings::current()?.cuda_root() {
            Some(root) => under(root).into(),
            None => {
                let roots = ["CONDA_PREFIX", "CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(env::var_os);
                roots
                    .flat_map(|root| under(root.into()))
                    .chain(["nvcc".into(), "/usr/local/cuda/bin/nvcc".into()])
                    .collect()
            }
        };
        let describe = |program: &PathBuf| {
            // nvcc runs in the scratch folder, so a relative path is made absolute.
            let program = if program.components().count() > 1 {
                std::path::absolute(program).ok()?
            } else {
                program.clone()
            };
            let ask = |flag| String::from_utf8(Command::new(&program).arg(flag).output().ok()?.stdout).ok();
            let about = ask("--version")?;
            let (major, minor) = about.split("release ").nth(1)?.split(',').next()?.split_once('.')?;
            let (identity, version) =
                (format!("nvcc {}", about.lines().last()?), (major.parse().ok()?, minor.parse().ok()?));
            let list = ask("--list-gpu-arch")?;
            let numbers = list.lines().filter_map(|line| line.trim().strip_prefix("compute_")?.parse().ok());
            Some(Self {
                identity,
                version,
                architectures: numbers.map(Architecture::from_number).collect(),
                program,
            })
        };
        programs
            .iter()
            .find_map(describe)
            .ok_or_else(|| Error::unavailable("nvcc", format!("none of {programs:?} runs")))
    }

    /// Builds `main.cu` in `scratch`, and returns the output.
    fn run(&self, recipe: &Recipe, scratch: &Path, arguments: &[String], cubin: bool) -> Result<Vec<u8>> {
        let output = Command::new(&self.program)
            .current_dir(scratch)
            .args(arguments)
            .args([if cubin { "--cubin" } else { "--ptx" }, "--output-file=out", "main.cu"])
            .output()
            .map_err(Error::io(&self.program))?;
        if !output.status.success() {
            return Err(recipe.error(String::from_utf8_lossy(&[output.stdout, output.stderr].concat())));
        }
        fs::read(scratch.join("out")).map_err(Error::io(scratch))
    }
}

impl Toolchain for Nvcc {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn version(&self) -> (u32, u32) {
        self.version
    }

    fn architectures(&self) -> &[Architecture] {
        &self.architectures
    }

    fn compile(&self, recipe: &Recipe, code: &str, target: Target) -> Result<Image> {
        let scratch = tempfile::tempdir().map_err(Error::io(env::temp_dir()))?;
        let scratch = scratch.path();
        let (mut main, mut arguments) = (String::new(), vec!["--include-path=headers".to_owned()]);
        for option in recipe.arguments(target) {
            match option.strip_prefix("-D") {
                Some(definition) => {
                    let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
                    main += &format!("#define {name} {value}\n");
                }
                None => arguments.push(plain(recipe, option)?),
            }
        }
        for (index, folder) in recipe.folders.iter().enumerate() {
            arguments.push(format!("--include-path={}", reach(recipe, scratch, index, folder)?));
        }
        for (name, code) in &recipe.headers {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(
                    recipe.error(format!("nvcc needs a plain relative path as a header's name, not {name}"))
                );
            }
            write(&scratch.join("headers").join(name), code)?;
        }
        main += &format!("#line 1 {:?}\n{code}\n", recipe.name);
        // A pointer to each instance both emits it and shows its mangled name in the PTX.
        for (index, template) in recipe.templates.iter().enumerate() {
            main += &format!("__device__ void* cusafe_instance_{index} = (void*)({template});\n");
        }
        write(&scratch.join("main.cu"), &main)?;

        let bytes = self.run(recipe, scratch, &arguments, target.cubin)?;
        let ptx = if target.cubin && !recipe.templates.is_empty() {
            &self.run(recipe, scratch, &arguments, false)?
        } else {
            &bytes
        };
        let ptx = String::from_utf8_lossy(ptx);
        let mangle = |(index, template): (usize, &String)| {
            let mangled = ptx
                .split_once(&format!("cusafe_instance_{index} = "))
                .and_then(|(_, rest)| rest.split(';').next());
            Ok((
                template.clone(),
                mangled.ok_or_else(|| recipe.error(format!("{template} is not a kernel")))?.to_owned(),
            ))
        };
        let names = recipe.templates.iter().enumerate().map(mangle).collect::<Result<_>>()?;
        Ok(Image { bytes, is_cubin: target.cubin, names })
    }
}

fn plain(recipe: &Recipe, text: String) -> Result<String> {
    let allowed = if cfg!(windows) { "-_=.,+/:\\ " } else { "-_=.,+/:" };
    if text.chars().all(|letter| letter.is_alphanumeric() || allowed.contains(letter)) {
        return Ok(text);
    }
    Err(recipe.error(format!("nvcc would let a shell interpret `{text}`")))
}

/// A name for `folder` that is safe to pass through nvcc's shell.
#[cfg(unix)]
fn reach(_: &Recipe, scratch: &Path, index: usize, folder: &Path) -> Result<String> {
    let link = format!("folder{index}");
    std::os::unix::fs::symlink(folder, scratch.join(&link)).map_err(Error::io(folder))?;
    Ok(link)
}

#[cfg(not(unix))]
fn reach(recipe: &Recipe, _: &Path, _: usize, folder: &Path) -> Result<String> {
    plain(recipe, folder.display().to_string())
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, text))
        .map_err(Error::io(path))
}

//! Debug locations, and tags: numbers that stand for them while a module has no debug information.

use std::collections::HashMap;
use std::iter::successors;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use super::api::{Ref, sized_text};
use super::{Function, Instruction, Module};

/// The kind of metadata that holds a tag.
const TAG: &str = "warpsmith.tag";

/// One step of a debug location.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub file: &'a Path,
    pub line: u32,
    pub column: u32,
}

fn present(raw: Ref) -> Option<Ref> {
    (!raw.is_null()).then_some(raw)
}

impl Module {
    /// Drops all debug information. `tag` is given each location and those that it was inlined
    /// into, outwards, and says what is to stand for them.
    pub fn locations_to_tags(&mut self, mut tag: impl FnMut(&[Frame<'_>]) -> Option<u32>) {
        let (api, kind) = (self.api(), self.metadata_kind(TAG));
        let (mut paths, mut tags) = (HashMap::new(), HashMap::new());
        // SAFETY: every location and file is non-null and owned by the context. A location has a
        // scope. No handle to a value outlives the loop.
        unsafe {
            let file = |at| (api.LLVMDIScopeGetFile)((api.LLVMDILocationGetScope)(at));
            for instruction in self.instructions() {
                let location = (api.LLVMInstructionGetDebugLoc)(instruction.raw);
                let number = *tags.entry(location).or_insert_with(|| {
                    for file in instruction.locations().filter_map(|at| present(file(at))) {
                        paths.entry(file).or_insert_with(|| self.path(file));
                    }
                    let frames = instruction.locations().filter_map(|at| {
                        Some(Frame {
                            file: paths.get(&file(at))?,
                            line: (api.LLVMDILocationGetLine)(at),
                            column: (api.LLVMDILocationGetColumn)(at),
                        })
                    });
                    tag(&Vec::from_iter(frames.filter(|frame| frame.line != 0)))
                });
                instruction.set_tag(kind, number);
            }
            (api.LLVMStripModuleDebugInfo)(self.raw);
        }
    }

    /// # Safety
    ///
    /// `file` must be a live `DIFile`.
    unsafe fn path(&self, file: Ref) -> PathBuf {
        let api = self.api();
        let parts = [api.LLVMDIFileGetDirectory, api.LLVMDIFileGetFilename];
        // SAFETY: as the caller promises, and LLVM gives the length of each text.
        PathBuf::from_iter(parts.map(|get| unsafe { sized_text(|len| get(file, len)) }))
    }

    /// # Safety
    ///
    /// `scope` must be a live `DISubprogram`, or a lexical block within one.
    unsafe fn function_name(&self, scope: Ref) -> String {
        const OUTER: u32 = 1;
        const NAME: u32 = 2;
        let api = self.api();
        // SAFETY: as the caller promises. A block's operands are its file and its outer scope, and a
        // function's go on with its name, which is tested first.
        unsafe {
            let mut scope = (api.LLVMMetadataAsValue)(self.context.raw, scope);
            while (api.LLVMGetNumOperands)(scope) <= NAME {
                scope = (api.LLVMGetOperand)(scope, OUTER);
            }
            let text = |name| sized_text(|len| (api.LLVMGetMDString)(name, len));
            present((api.LLVMGetOperand)(scope, NAME)).map_or(String::new(), text)
        }
    }

    pub fn marked(&self, name: &str) -> Vec<Instruction<'_>> {
        let kind = self.metadata_kind(name);
        Vec::from_iter(self.instructions().filter(|each| each.tag(kind).is_some()))
    }

    pub fn change_tags(&self, mut new: impl FnMut(u32) -> u32) {
        let kind = self.metadata_kind(TAG);
        for instruction in self.instructions() {
            if let Some(old) = instruction.tag(kind) {
                instruction.set_tag(kind, Some(new(old)));
            }
        }
    }

    /// Turns each tag, none of which may be 0, into a location with that line. A function without
    /// tags gets no locations, so wherever it is inlined it takes that of the call.
    pub fn tags_to_locations(&self) {
        const C: u32 = 1;
        const ONLY_DIRECTIVES: u32 = 3;
        let (api, kind, none) = (self.api(), self.metadata_kind(TAG), "".as_ptr());
        // SAFETY: each text is passed with its length, all nodes are of this context, and the
        // builder is not used once it is disposed of.
        unsafe {
            let builder = (api.LLVMCreateDIBuilder)(self.raw);
            let file = (api.LLVMDIBuilderCreateFile)(builder, "tags".as_ptr(), 4, none, 0);
            #[rustfmt::skip]
            (api.LLVMDIBuilderCreateCompileUnit)(
                builder, C, file, none, 0, 1, none, 0, 0, none, 0, ONLY_DIRECTIVES, 0, 0, 0, none, 0, none, 0,
            );
            let ty = (api.LLVMDIBuilderCreateSubroutineType)(builder, file, null_mut(), 0, 0);
            for function in self.functions() {
                if function.instructions().all(|each| each.tag(kind).is_none()) {
                    continue;
                }
                let scope = (api.LLVMDIBuilderCreateFunction)(
                    builder, file, none, 0, none, 0, file, 0, ty, 1, 1, 0, 0, 1,
                );
                (api.LLVMSetSubprogram)(function.raw, scope);
                for instruction in function.instructions() {
                    // What is inlined at a call with no location would lose its callers.
                    if let Some(line) = instruction.tag(kind).or(instruction.is_call().then_some(0))
                    {
                        let (context, outer) = (self.context.raw, null_mut());
                        let at =
                            (api.LLVMDIBuilderCreateDebugLocation)(context, line, 0, scope, outer);
                        (api.LLVMInstructionSetDebugLoc)(instruction.raw, at);
                        instruction.set_tag(kind, None);
                    }
                }
            }
            (api.LLVMDIBuilderFinalize)(builder);
            (api.LLVMDisposeDIBuilder)(builder);
        }
    }
}

impl Function<'_> {
    pub fn first_tag(&self) -> Option<u32> {
        let kind = self.module.metadata_kind(TAG);
        self.instructions().find_map(|each| each.tag(kind))
    }
}

impl Instruction<'_> {
    /// Its location, and then each that it was inlined into. None is null.
    fn locations(&self) -> impl Iterator<Item = Ref> {
        let api = self.module.api();
        // SAFETY: the value is a live instruction, and every location is tested first.
        unsafe {
            let innermost = present((api.LLVMInstructionGetDebugLoc)(self.raw));
            successors(innermost, move |&at| {
                present((api.LLVMDILocationGetInlinedAt)(at))
            })
        }
    }

    /// The source file of each of those, and the name of its function without a path.
    pub fn origins(&self) -> Vec<(PathBuf, String)> {
        let (module, api) = (self.module, self.module.api());
        // SAFETY: a location has a scope, which is a function's or a block's, and every file is tested first.
        let origin = |at| unsafe {
            let scope = (api.LLVMDILocationGetScope)(at);
            let file = present((api.LLVMDIScopeGetFile)(scope))?;
            Some((module.path(file), module.function_name(scope)))
        };
        self.locations().filter_map(origin).collect()
    }

    /// Gives it a mark that [`Module::marked`] finds, and that any pass may drop.
    pub fn mark(&self, name: &str) {
        self.set_tag(self.module.metadata_kind(name), Some(1));
    }

    /// Their lines.
    pub fn lines(&self) -> Vec<u32> {
        // SAFETY: each is a live location.
        let line = |at| unsafe { (self.module.api().LLVMDILocationGetLine)(at) };
        self.locations().map(line).collect()
    }

    fn tag(&self, kind: u32) -> Option<u32> {
        let api = self.module.api();
        // SAFETY: the value is a live instruction, and a tag is a node of one integer.
        unsafe {
            let node = (api.LLVMGetMetadata)(self.raw, kind);
            (!node.is_null())
                .then(|| (api.LLVMConstIntGetZExtValue)((api.LLVMGetOperand)(node, 0)) as u32)
        }
    }

    fn set_tag(&self, kind: u32, tag: Option<u32>) {
        let (api, context) = (self.module.api(), self.module.context.raw);
        // SAFETY: the value is a live instruction, the context owns the node, and null removes one.
        unsafe {
            let node = tag.map_or(null_mut(), |tag| {
                let mut number = (api.LLVMValueAsMetadata)(self.module.word(tag.into()).raw);
                let node = (api.LLVMMDNodeInContext2)(context, &mut number, 1);
                (api.LLVMMetadataAsValue)(context, node)
            });
            (api.LLVMSetMetadata)(self.raw, kind, node);
        }
    }
}

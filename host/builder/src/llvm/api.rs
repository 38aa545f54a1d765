//! The part of LLVM's C API that the builder uses, loaded from the toolchain's own library.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::slice;
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

/// Any of LLVM's opaque pointers.
pub type Ref = *mut c_void;
type Text = *const c_char;
type Bool = c_int;

macro_rules! api {
    ($(fn $name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Api {
            fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: this is the library that rustc itself loads, and the types are those of
                // its stable C headers.
                unsafe {
                    // It is never unloaded, so the pointers stay valid.
                    let library = Box::leak(Box::new(Library::new(path)?));
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                }
            }
        }
    };
}

api! {
    fn LLVMInitializeNVPTXTargetInfo();
    fn LLVMInitializeNVPTXTarget();
    fn LLVMInitializeNVPTXTargetMC();
    fn LLVMInitializeNVPTXAsmPrinter();
    fn LLVMInstallFatalErrorHandler(unsafe extern "C" fn(Text));
    fn LLVMDisposeMessage(*mut c_char);
    fn LLVMGetErrorMessage(Ref) -> *mut c_char;
    fn LLVMDisposeErrorMessage(*mut c_char);

    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, *mut c_void), *mut c_void);
    fn LLVMGetDiagInfoSeverity(Ref) -> c_uint;
    fn LLVMGetDiagInfoDescription(Ref) -> *mut c_char;

    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMDisposeMemoryBuffer(Ref);

    fn LLVMParseBitcodeInContext2(Ref, Ref, *mut Ref) -> Bool;
    fn LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
    fn LLVMCloneModule(Ref) -> Ref;
    fn LLVMLinkModules2(Ref, Ref) -> Bool;
    fn LLVMDisposeModule(Ref);

    fn LLVMGetFirstFunction(Ref) -> Ref;
    fn LLVMGetNextFunction(Ref) -> Ref;
    fn LLVMGetFirstGlobal(Ref) -> Ref;
    fn LLVMGetNextGlobal(Ref) -> Ref;
    fn LLVMGetFirstBasicBlock(Ref) -> Ref;
    fn LLVMGetNextBasicBlock(Ref) -> Ref;
    fn LLVMGetFirstInstruction(Ref) -> Ref;
    fn LLVMGetNextInstruction(Ref) -> Ref;

    fn LLVMGetValueName2(Ref, *mut usize) -> *const u8;
    fn LLVMIsDeclaration(Ref) -> Bool;
    fn LLVMGetLinkage(Ref) -> c_uint;
    fn LLVMSetLinkage(Ref, c_uint);
    fn LLVMIsGlobalConstant(Ref) -> Bool;
    fn LLVMGetInitializer(Ref) -> Ref;
    fn LLVMSetInitializer(Ref, Ref);
    fn LLVMGetAlignment(Ref) -> c_uint;
    fn LLVMSetAlignment(Ref, c_uint);
    fn LLVMGetPointerAddressSpace(Ref) -> c_uint;
    fn LLVMAddGlobalInAddressSpace(Ref, Ref, Text, c_uint) -> Ref;
    fn LLVMConstStringInContext2(Ref, *const u8, usize, Bool) -> Ref;
    fn LLVMConstStructInContext(Ref, *mut Ref, c_uint, Bool) -> Ref;
    fn LLVMIsAConstantDataArray(Ref) -> Ref;
    fn LLVMIsAConstantStruct(Ref) -> Ref;
    fn LLVMIsNull(Ref) -> Bool;
    fn LLVMOffsetOfElement(Ref, Ref, c_uint) -> u64;
    fn LLVMPrintValueToString(Ref) -> *mut c_char;
    fn LLVMGetRawDataValues(Ref, *mut usize) -> *const u8;
    fn LLVMGetFunctionCallConv(Ref) -> c_uint;
    fn LLVMIsAFunction(Ref) -> Ref;
    fn LLVMIsAInlineAsm(Ref) -> Ref;
    fn LLVMGetInlineAsm(Ref, *const u8, usize, *const u8, usize, Bool, Bool, c_uint, Bool) -> Ref;
    fn LLVMSetValueName2(Ref, *const u8, usize);

    fn LLVMGetInstructionOpcode(Ref) -> c_uint;
    fn LLVMGetNumOperands(Ref) -> c_uint;
    fn LLVMGetNumArgOperands(Ref) -> c_uint;
    fn LLVMGetOperand(Ref, c_uint) -> Ref;
    fn LLVMGetIntTypeWidth(Ref) -> c_uint;
    fn LLVMFunctionType(Ref, *mut Ref, c_uint, Bool) -> Ref;
    fn LLVMGetNamedFunction(Ref, Text) -> Ref;
    fn LLVMAddFunction(Ref, Text, Ref) -> Ref;
    fn LLVMCreateBuilderInContext(Ref) -> Ref;
    fn LLVMPositionBuilderBefore(Ref, Ref);
    fn LLVMBuildCall2(Ref, Ref, Ref, *mut Ref, c_uint, Text) -> Ref;
    fn LLVMDisposeBuilder(Ref);
    fn LLVMGetCalledValue(Ref) -> Ref;
    fn LLVMTypeOf(Ref) -> Ref;
    fn LLVMGetTypeKind(Ref) -> c_uint;
    fn LLVMConstInt(Ref, u64, Bool) -> Ref;
    fn LLVMReplaceAllUsesWith(Ref, Ref);

    fn LLVMGetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    fn LLVMCreateEnumAttribute(Ref, c_uint, u64) -> Ref;
    fn LLVMAddAttributeAtIndex(Ref, c_uint, Ref);
    fn LLVMAddCallSiteAttribute(Ref, c_uint, Ref);

    fn LLVMArrayType2(Ref, u64) -> Ref;
    fn LLVMGetUndef(Ref) -> Ref;
    fn LLVMIsAConstantInt(Ref) -> Ref;
    fn LLVMConstIntGetZExtValue(Ref) -> u64;
    fn LLVMIsAConstantFP(Ref) -> Ref;
    fn LLVMConstRealGetDouble(Ref, *mut Bool) -> f64;
    fn LLVMGetFirstUse(Ref) -> Ref;
    fn LLVMGetNextUse(Ref) -> Ref;
    fn LLVMGetUser(Ref) -> Ref;
    fn LLVMGetInlineAsmAsmString(Ref, *mut usize) -> *const u8;
    fn LLVMGetAllocatedType(Ref) -> Ref;
    fn LLVMAddTargetDependentFunctionAttr(Ref, Text, Text);
    fn LLVMRemoveStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint);
    fn LLVMGetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    fn LLVMRemoveEnumAttributeAtIndex(Ref, c_uint, c_uint);
    fn LLVMRemoveCallSiteEnumAttribute(Ref, c_uint, c_uint);
    fn LLVMGetInstructionParent(Ref) -> Ref;
    fn LLVMGetBasicBlockTerminator(Ref) -> Ref;
    fn LLVMGetNumSuccessors(Ref) -> c_uint;
    fn LLVMIsUndef(Ref) -> Bool;
    fn LLVMGetSuccessor(Ref, c_uint) -> Ref;
    fn LLVMGetIncomingBlock(Ref, c_uint) -> Ref;
    fn LLVMGetVolatile(Ref) -> Bool;
    fn LLVMGetGEPSourceElementType(Ref) -> Ref;
    fn LLVMGetICmpPredicate(Ref) -> c_uint;
    fn LLVMGetCallSiteEnumAttribute(Ref, c_uint, c_uint) -> Ref;
    fn LLVMGetEnumAttributeValue(Ref) -> u64;

    fn LLVMMDStringInContext2(Ref, *const u8, usize) -> Ref;
    fn LLVMMDNodeInContext2(Ref, *mut Ref, usize) -> Ref;
    fn LLVMTemporaryMDNode(Ref, *mut Ref, usize) -> Ref;
    fn LLVMMetadataReplaceAllUsesWith(Ref, Ref);
    fn LLVMMetadataAsValue(Ref, Ref) -> Ref;
    fn LLVMGetMDKindIDInContext(Ref, *const u8, c_uint) -> c_uint;
    fn LLVMSetMetadata(Ref, c_uint, Ref);

    fn LLVMGetMetadata(Ref, c_uint) -> Ref;
    fn LLVMValueAsMetadata(Ref) -> Ref;
    fn LLVMStripModuleDebugInfo(Ref) -> Bool;
    fn LLVMInstructionGetDebugLoc(Ref) -> Ref;
    fn LLVMInstructionSetDebugLoc(Ref, Ref);
    fn LLVMSetSubprogram(Ref, Ref);
    fn LLVMDILocationGetLine(Ref) -> c_uint;
    fn LLVMDILocationGetColumn(Ref) -> c_uint;
    fn LLVMDILocationGetScope(Ref) -> Ref;
    fn LLVMDILocationGetInlinedAt(Ref) -> Ref;
    fn LLVMDIScopeGetFile(Ref) -> Ref;
    fn LLVMDIFileGetDirectory(Ref, *mut c_uint) -> *const u8;
    fn LLVMDIFileGetFilename(Ref, *mut c_uint) -> *const u8;
    fn LLVMCreateDIBuilder(Ref) -> Ref;
    fn LLVMDIBuilderFinalize(Ref);
    fn LLVMDisposeDIBuilder(Ref);
    fn LLVMDIBuilderCreateFile(Ref, *const u8, usize, *const u8, usize) -> Ref;
    fn LLVMDIBuilderCreateCompileUnit(
        Ref, c_uint, Ref, *const u8, usize, Bool, *const u8, usize, c_uint, *const u8, usize,
        c_uint, c_uint, Bool, Bool, *const u8, usize, *const u8, usize
    ) -> Ref;
    fn LLVMDIBuilderCreateSubroutineType(Ref, Ref, *mut Ref, c_uint, c_uint) -> Ref;
    fn LLVMDIBuilderCreateFunction(
        Ref, Ref, *const u8, usize, *const u8, usize, Ref, c_uint, Ref, Bool, Bool, c_uint, c_uint, Bool
    ) -> Ref;
    fn LLVMDIBuilderCreateDebugLocation(Ref, c_uint, c_uint, Ref, Ref) -> Ref;

    fn LLVMSetOperand(Ref, c_uint, Ref);
    fn LLVMIntTypeInContext(Ref, c_uint) -> Ref;
    fn LLVMGetIsDisjoint(Ref) -> Bool;
    fn LLVMGetNNeg(Ref) -> Bool;
    fn LLVMGetNUW(Ref) -> Bool;
    fn LLVMGetNSW(Ref) -> Bool;
    fn LLVMSetNUW(Ref, Bool);
    fn LLVMSetNSW(Ref, Bool);
    fn LLVMBuildFreeze(Ref, Ref, Text) -> Ref;
    fn LLVMBuildAdd(Ref, Ref, Ref, Text) -> Ref;
    fn LLVMBuildIntCast2(Ref, Ref, Ref, Bool, Text) -> Ref;

    fn LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut *mut c_char) -> Bool;
    fn LLVMPrintTypeToString(Ref) -> *mut c_char;
    fn LLVMIsAtomicSingleThread(Ref) -> Bool;
    fn LLVMGetAtomicRMWBinOp(Ref) -> c_uint;
    fn LLVMGetOrdering(Ref) -> c_uint;
    fn LLVMGetCmpXchgSuccessOrdering(Ref) -> c_uint;
    fn LLVMGetCmpXchgFailureOrdering(Ref) -> c_uint;
    fn LLVMVoidTypeInContext(Ref) -> Ref;
    fn LLVMInstructionEraseFromParent(Ref);
    fn LLVMGetReturnType(Ref) -> Ref;
    fn LLVMGlobalGetValueType(Ref) -> Ref;
    fn LLVMSetFunctionCallConv(Ref, c_uint);
    fn LLVMGetStringAttributeAtIndex(Ref, c_uint, *const u8, c_uint) -> Ref;
    fn LLVMCountParams(Ref) -> c_uint;
    fn LLVMGetParam(Ref, c_uint) -> Ref;
    fn LLVMGetAttributeCountAtIndex(Ref, c_uint) -> c_uint;
    fn LLVMGetAttributesAtIndex(Ref, c_uint, *mut Ref);
    fn LLVMRemoveBasicBlockFromParent(Ref);
    fn LLVMAppendExistingBasicBlock(Ref, Ref);
    fn LLVMGetCalledFunctionType(Ref) -> Ref;
    fn LLVMGetInstructionCallConv(Ref) -> c_uint;
    fn LLVMSetInstructionCallConv(Ref, c_uint);
    fn LLVMGetCallSiteAttributeCount(Ref, c_uint) -> c_uint;
    fn LLVMGetCallSiteAttributes(Ref, c_uint, *mut Ref);

    fn LLVMAppendBasicBlockInContext(Ref, Ref, Text) -> Ref;
    fn LLVMPositionBuilderAtEnd(Ref, Ref);
    fn LLVMBuildRet(Ref, Ref) -> Ref;
    fn LLVMGetBasicBlockParent(Ref) -> Ref;
    fn LLVMGetSection(Ref) -> Text;
    fn LLVMGetModuleDataLayout(Ref) -> Ref;
    fn LLVMABISizeOfType(Ref, Ref) -> u64;
    fn LLVMConstPointerCast(Ref, Ref) -> Ref;
    fn LLVMCanValueUseFastMathFlags(Ref) -> Bool;
    fn LLVMGetFastMathFlags(Ref) -> c_uint;
    fn LLVMSetFastMathFlags(Ref, c_uint);
    fn LLVMGetFCmpPredicate(Ref) -> c_uint;
    fn LLVMBuildBinOp(Ref, c_uint, Ref, Ref, Text) -> Ref;
    fn LLVMBuildFNeg(Ref, Ref, Text) -> Ref;
    fn LLVMGetMDString(Ref, *mut c_uint) -> *const u8;
    fn LLVMBasicBlockAsValue(Ref) -> Ref;
    fn LLVMInstructionClone(Ref) -> Ref;
    fn LLVMInsertIntoBuilder(Ref, Ref);
    fn LLVMSetSuccessor(Ref, c_uint, Ref);
    fn LLVMDeleteBasicBlock(Ref);
    fn LLVMInsertBasicBlockInContext(Ref, Ref, Text) -> Ref;
    fn LLVMInstructionRemoveFromParent(Ref);
    fn LLVMBuildAlloca(Ref, Ref, Text) -> Ref;
    fn LLVMBuildLoad2(Ref, Ref, Ref, Text) -> Ref;
    fn LLVMBuildStore(Ref, Ref, Ref) -> Ref;
    fn LLVMBuildBr(Ref, Ref) -> Ref;
    fn LLVMBuildCondBr(Ref, Ref, Ref, Ref) -> Ref;
    fn LLVMBuildICmp(Ref, c_uint, Ref, Ref, Text) -> Ref;
    fn LLVMBuildSelect(Ref, Ref, Ref, Ref, Text) -> Ref;
    fn LLVMBuildPtrToInt(Ref, Ref, Ref, Text) -> Ref;
    fn LLVMBuildGEP2(Ref, Ref, Ref, *mut Ref, c_uint, Text) -> Ref;
    fn LLVMConstNull(Ref) -> Ref;
    fn LLVMGetInlineAsmHasSideEffects(Ref) -> Bool;
    fn LLVMBuildPhi(Ref, Ref, Text) -> Ref;
    fn LLVMAddIncoming(Ref, *mut Ref, *mut Ref, c_uint);
    fn LLVMPrintModuleToString(Ref) -> *mut c_char;
    fn LLVMGetValueKind(Ref) -> c_uint;
    fn LLVMGetConstOpcode(Ref) -> c_uint;

    fn LLVMGetTargetFromTriple(Text, *mut Ref, *mut *mut c_char) -> Bool;
    fn LLVMCreateTargetMachine(Ref, Text, Text, Text, c_uint, c_uint, c_uint) -> Ref;
    fn LLVMDisposeTargetMachine(Ref);
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMPassBuilderOptionsSetLoopVectorization(Ref, Bool);
    fn LLVMPassBuilderOptionsSetLoopInterleaving(Ref, Bool);
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    fn LLVMRunPassesOnFunction(Ref, Text, Ref, Ref) -> Ref;
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_uint, *mut *mut c_char, *mut Ref) -> Bool;
}

impl Api {
    /// Copies a memory buffer's bytes, and frees it.
    ///
    /// # Safety
    ///
    /// `buffer` must be a live memory buffer that the caller owns.
    pub unsafe fn take_buffer(&self, buffer: Ref) -> Vec<u8> {
        // SAFETY: as the caller promises.
        unsafe {
            let start = (self.LLVMGetBufferStart)(buffer);
            let bytes = slice::from_raw_parts(start, (self.LLVMGetBufferSize)(buffer)).to_vec();
            (self.LLVMDisposeMemoryBuffer)(buffer);
            bytes
        }
    }

    /// Copies a message, and frees it.
    ///
    /// # Safety
    ///
    /// `message` must be one that `LLVMDisposeMessage` frees, and the caller must own it.
    pub unsafe fn take_message(&self, message: *mut c_char) -> String {
        // SAFETY: as the caller promises.
        unsafe {
            let text = c_text(message);
            (self.LLVMDisposeMessage)(message);
            text
        }
    }

    /// Loads LLVM, once for the process.
    pub fn load(path: &Path) -> Result<&'static Self> {
        static API: OnceLock<Result<Api, String>> = OnceLock::new();
        let api = API.get_or_init(|| {
            let api = Self::open(path).map_err(|error| error.to_string())?;
            // SAFETY: these run once, before any other call.
            unsafe {
                (api.LLVMInstallFatalErrorHandler)(on_fatal_error);
                (api.LLVMInitializeNVPTXTargetInfo)();
                (api.LLVMInitializeNVPTXTarget)();
                (api.LLVMInitializeNVPTXTargetMC)();
                (api.LLVMInitializeNVPTXAsmPrinter)();
            }
            Ok(api)
        });
        api.as_ref().map_err(|why| Error::llvm("be loaded", why))
    }
}

/// Copies a C string, less any white space at its end. Null is empty.
///
/// # Safety
///
/// `text` must be null or a C string.
pub unsafe fn c_text(text: Text) -> String {
    // SAFETY: as the caller promises.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    text.unwrap_or_default().trim_end().to_owned()
}

/// Copies the text that `get` gives along with its length.
///
/// # Safety
///
/// `get` must give the start of as many bytes as it says.
pub unsafe fn sized_text<Len: Default + TryInto<usize>>(
    get: impl FnOnce(&mut Len) -> *const u8,
) -> String {
    let mut len = Len::default();
    let start = get(&mut len);
    match len.try_into().unwrap_or(0) {
        0 => String::new(),
        // SAFETY: as the caller promises.
        len => String::from_utf8_lossy(unsafe { slice::from_raw_parts(start, len) }).into_owned(),
    }
}

/// LLVM cannot go on after such an error, so the best left to do is to say so and exit in order.
unsafe extern "C" fn on_fatal_error(reason: Text) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { c_text(reason) };
    eprintln!("error: LLVM cannot compile a kernel for the GPU: {reason}");
    std::process::exit(1);
}

/* A toolkit that passes its calls on to the shim in $SHIM_HOME, and looks like a vendor's: it
 * exports no aclshim symbol, and the host cannot touch its device memory. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

typedef uintptr_t Word;
typedef Word Function(Word, Word, Word, Word, Word, Word, Word, Word, Word);

static const Word DEVICE_TAG = (Word)0x5a5a << 48; /* no host address has it */

static Function *find(const char *name)
{
    static const char *const libraries[] = {"ascendcl", "nnopbase", "opapi"};
    void *library = NULL;
    for (int i = 0; i < 3; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/lib64/lib%s.so", SHIM_HOME, libraries[i]);
        library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    }
    return (Function *)dlsym(library, name);
}

static Word plain(Word word)
{
    return word >> 48 == DEVICE_TAG >> 48 ? word ^ DEVICE_TAG : word;
}

#define FORWARD(name)                                                                              \
    Word name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i)              \
    {                                                                                              \
        return find(#name)(plain(a), b, plain(c), d, e, f, g, h, plain(i));                        \
    }
#define OBJECT(name) FORWARD(aclCreate##name) FORWARD(aclDestroy##name)
#define OPERATOR(name) FORWARD(aclnn##name##GetWorkspaceSize) FORWARD(aclnn##name)

// clang-format off
FORWARD(aclInit) FORWARD(aclrtSetDevice) FORWARD(aclrtResetDevice) FORWARD(aclrtCreateStream)
FORWARD(aclrtDestroyStream) FORWARD(aclrtSynchronizeStream) FORWARD(aclrtFree) FORWARD(aclrtMemcpy)
FORWARD(aclrtMemset) FORWARD(aclGetRecentErrMsg) FORWARD(aclGetViewShape)
OBJECT(Tensor) OBJECT(Scalar) OBJECT(TensorList) OBJECT(IntArray) OBJECT(FloatArray) OBJECT(BoolArray)
OPERATOR(Abs) OPERATOR(InplaceAdds) OPERATOR(Cat) OPERATOR(MaxDim) OPERATOR(MaskedSelect)
OPERATOR(IndexSelect) OPERATOR(ReflectionPad1d) OPERATOR(Cast) OPERATOR(SplitTensor)

int aclrtMalloc(Word *pointer, Word size, Word policy)
// clang-format on
{
    const int status = (int)find("aclrtMalloc")((Word)pointer, size, policy, 0, 0, 0, 0, 0, 0);
    *pointer |= DEVICE_TAG;
    return status;
}

const char *aclrtGetSocName(void)
{
    return "Ascend910B4";
}

/* An operator that crashes. */
int aclnnNegGetWorkspaceSize(void)
{
    __builtin_trap();
}
FORWARD(aclnnNeg)

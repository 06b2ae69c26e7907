/* Shapes.inC: works, and calls back into Java. */
#include <jni.h>

static __attribute__((noinline)) void work_in_c(int steps)
{
    for (volatile int i = 0; i < steps; i++) {
    }
}

JNIEXPORT void JNICALL Java_Shapes_inC(JNIEnv *java, jclass shapes, jint steps)
{
    work_in_c(steps);
    jmethodID method = (*java)->GetStaticMethodID(java, shapes, "fromC", "(I)V");
    (*java)->CallStaticVoidMethod(java, shapes, method, steps);
    (*java)->ExceptionCheck(java);
}

/* Scenes.callBack(), which calls Java again. */
#include <jni.h>

JNIEXPORT void JNICALL Java_shop_Scenes_callBack(JNIEnv *environment, jclass class);

__attribute__((noinline)) static void call_java(JNIEnv *environment, jclass class)
{
    jmethodID method = (*environment)->GetStaticMethodID(environment, class, "calledBack", "()V");
    (*environment)->CallStaticVoidMethod(environment, class, method);
    __asm__ volatile("");
}

JNIEXPORT void JNICALL Java_shop_Scenes_callBack(JNIEnv *environment, jclass class)
{
    call_java(environment, class);
    __asm__ volatile("");
}

/* Clients ask for libraries whose functions live in libascendcl or libopapi here. A wheel cannot
 * hold a symlink, and a copy would have its own state, so each is this tiny library. */
__attribute__((used)) static const char PURPOSE[] = "aclnn-py: see libascendcl.so and libopapi.so";

"""`aclnn build`: from the sources of Ascend C operators to libcust_opapi.so."""

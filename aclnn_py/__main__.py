from aclnn_py._cli.main import main

main()

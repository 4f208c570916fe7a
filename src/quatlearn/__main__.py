from quatlearn.cli import main

main()

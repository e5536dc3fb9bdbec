from tensmith._tool import main

main()
